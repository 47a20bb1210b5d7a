package web

import (
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/ehs/ehs/internal/operator"
)

var exportColumns = strings.Fields("id state failedAt service code message topic partition offset messageType messageId traceId " +
	"attempt closingReason key keyEncoding value valueEncoding headers stackTrace decodedKey decodedValue")

// jsonCell is a cell that holds JSON.
type jsonCell string

// exportRow returns a cell for each of exportColumns. A format writes each by its type. It takes a key or a value as text if that fits.
func exportRow(e operator.Exported, fits func(string) bool) []any {
	key, keyEncoding := encodeBytes(e.Content.Key, fits)
	value, valueEncoding := encodeBytes(e.Content.Value, fits)
	headers, _ := json.Marshal(e.Content.Headers)
	return []any{
		e.ID.String(), e.State, e.FailedAt, e.Service, e.Code, e.Message, e.Topic, int64(e.Partition), e.Offset,
		e.MessageType, e.MessageID, e.TraceID, int64(e.Attempt), e.ClosingReason,
		key, keyEncoding, value, valueEncoding, jsonCell(headers), e.StackTrace, e.DecodedKey, e.DecodedValue,
	}
}

func encodeBytes(b operator.Bytes, fits func(string) bool) (cell, encoding string) {
	switch {
	case b == nil:
		return "", "null"
	case b.IsText() && fits(string(b)):
		return string(b), "text"
	}
	return base64.StdEncoding.EncodeToString(b), "base64"
}
