package intake

import (
	"fmt"
	"testing"

	"github.com/ehs/ehs/failure"
)

func TestDroppedHeadersAddUpOverRules(t *testing.T) {
	got := Decoder{Sources: []failure.Source{
		{ErrorTopic: "*", DropHeaders: []string{"a"}}, {ErrorTopic: "*-dlq", Topic: "*"},
		{ErrorTopic: "other", DropHeaders: []string{"b"}}, {ErrorTopic: "*", Topic: "late", DropHeaders: []string{"c"}},
	}}.Source("orders-dlq")
	if fmt.Sprint(got.Topic, got.DropHeaders) != "orders[a c]" {
		t.Errorf("got %+v", got)
	}
}
