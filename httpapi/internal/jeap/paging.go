package jeap

import (
	"cmp"
	"maps"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// maxPage is the largest pageSize, and the most ids that one request acts on.
const maxPage = 1000

// selection is what all search bodies have.
type selection struct{ DateFrom, DateTo, SortField, SortOrder string }

func pageBounds(query url.Values) (offset, size int, err error) {
	size, err = text.Count(cmp.Or(query.Get("pageSize"), "10"))
	if err != nil || size < 1 || size > maxPage {
		return 0, 0, invalid("The pageSize %q is not a number from 1 to %d.", text.Name(query.Get("pageSize")), maxPage)
	}
	index, err := text.Count(cmp.Or(query.Get("pageIndex"), "0"))
	if err != nil {
		return 0, 0, invalid("The pageIndex %q is not a number from 0 up.", text.Name(query.Get("pageIndex")))
	}
	return min(index, math.MaxInt32/size) * size, size, nil
}

// errorSorts holds the paths in jEAP's entities that we have a field for.
var errorSorts = map[string]p.Field{
	"created": p.CreatedAt, "id": p.ID, "state": p.State, "closingReason": p.ClosingReason,
	"errorEventMetadata.created": p.FailedAt, "errorEventMetadata.publisher.service": p.Service,
	"errorEventData.code": p.Code, "errorEventData.message": p.Message,
	"errorEventData.description": p.Description, "errorEventData.temporality": p.Temporality,
	"causingEvent.metadata.id": p.MessageID, "causingEvent.metadata.type.name": p.MessageType,
	"causingEvent.metadata.created": p.PublishedAt, "causingEvent.metadata.publisher.service": p.Publisher,
	"causingEvent.message.topic": p.Topic, "causingEvent.message.clusterName": p.Cluster,
	"errorGroup.id": p.GroupID, "errorGroup.ticketNumber": p.Ticket, "originalTraceContext.traceIdString": p.TraceID,
}

func errorRange(query url.Values, s selection) (operator.Range, error) {
	offset, size, err := pageBounds(query)
	field, known := lookUp(errorSorts, cmp.Or(operator.Trim(s.SortField), "created"))
	order := strings.ToLower(cmp.Or(operator.Trim(s.SortOrder), "desc"))
	switch {
	case err != nil:
	case !known:
		names := strings.Join(slices.Sorted(maps.Keys(errorSorts)), ", ")
		err = invalid("Errors cannot be sorted by %q. Use one of: %s.", text.Name(s.SortField), names)
	case order != "asc" && order != "desc":
		err = invalid("The sortOrder %q is neither asc nor desc.", text.Name(s.SortOrder))
	}
	return operator.Range{OrderBy: field, Descending: order == "desc", Offset: offset, Limit: size}, err
}

type group = operator.OpenGroup

type groupOrder struct {
	compare func(a, b group) int
	// needsLoading means that it compares more than the counts and times.
	needsLoading bool
}

func byText(of func(group) string) groupOrder {
	return groupOrder{func(a, b group) int { return strings.Compare(of(a), of(b)) }, true}
}

var groupSorts = map[string]groupOrder{
	"errorCount":     {compare: func(a, b group) int { return cmp.Compare(a.Open, b.Open) }},
	"firstErrorAt":   {compare: func(a, b group) int { return a.First.Compare(b.First) }},
	"latestErrorAt":  {compare: func(a, b group) int { return a.Latest.Compare(b.Latest) }},
	"errorEvent":     byText(func(g group) string { return g.MessageType }),
	"errorPublisher": byText(func(g group) string { return g.Service }),
	"errorCode":      byText(func(g group) string { return g.Code }),
	"stackTraceHash": byText(func(g group) string { return g.Fingerprint }),
	"ticketNumber":   byText(func(g group) string { return g.Ticket }),
}

// sortGroups takes a field that it does not know as latestErrorAt, and any order but asc as descending, as jEAP does.
func (c call) sortGroups(groups []group, s selection) error {
	order, known := lookUp(groupSorts, operator.Trim(s.SortField))
	if !known {
		order = groupSorts["latestErrorAt"]
	}
	if order.needsLoading {
		if err := c.operator.LoadGroups(c.ctx, groups); err != nil {
			return err
		}
	}
	slices.SortFunc(groups, func(a, b group) int { return cmp.Or(order.compare(a, b), slices.Compare(a.ID[:], b.ID[:])) })
	if !strings.EqualFold(operator.Trim(s.SortOrder), "asc") {
		slices.Reverse(groups)
	}
	return nil
}

// lookUp ignores letter case.
func lookUp[T any](table map[string]T, name string) (value T, known bool) {
	for key, value := range table {
		if strings.EqualFold(key, name) {
			return value, true
		}
	}
	return value, false
}
