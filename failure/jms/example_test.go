package jms_test

import (
	"fmt"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/failure/jms"
)

func ExampleWithArtemis() {
	_, err := ehs.New(
		jms.WithArtemis(),
		ehs.WithJMS(ehs.JMS{URL: "amqps://broker.example.org:5671", ErrorQueues: []string{"DLQ", "ExpiryQueue"}}),
		ehs.WithSystem("shop"),
		ehs.WithDatabase(ehs.Database{URL: "postgres://ehs@localhost/ehs"}),
		ehs.WithoutAuthentication(),
	)
	fmt.Println(err)
	// Output: <nil>
}
