package payload

import (
	"encoding/json"

	"github.com/tailscale/hujson"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/internal/broker"
)

// hideBinaryFields hides what a JMS map or stream holds in base64, which no rule can read. The record names the types.
func hideBinaryFields(value []byte, record errorstate.Record) []byte {
	var types struct{ Fields any }
	document, isJMS := record.Header(broker.HeaderTypes)
	if !isJMS || json.Unmarshal([]byte(document), &types) != nil || types.Fields == nil {
		return value
	}
	tree, err := parseJSON(string(value))
	if err != nil {
		return value
	}
	hideByType(&tree, types.Fields)
	return tree.Pack()
}

func hideByType(v *hujson.Value, types any) {
	switch node := v.Value.(type) {
	case *hujson.Object:
		byName, _ := types.(map[string]any)
		for i, member := range node.Members {
			hideByType(&node.Members[i].Value, byName[member.Name.Value.(hujson.Literal).String()])
		}
	case *hujson.Array:
		byIndex, _ := types.([]any)
		for i := range min(len(node.Elements), len(byIndex)) {
			hideByType(&node.Elements[i], byIndex[i])
		}
	default:
		if types == "bytes" || types == "amqp" {
			v.Value = hujson.String(redact.Hidden)
		}
	}
}
