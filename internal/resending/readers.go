package resending

import (
	"context"
	"slices"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
)

// addressed reports whether the error's resend names the one service that is to process it.
func addressed(e errorstate.Error) bool { return e.Targeted && e.Failure.Service != "" }

// targetedBySource reports whether a source has stated that all consumers skip the resends of others. No framework says so itself.
func targetedBySource(e errorstate.Error) bool {
	return addressed(e) && slices.Contains([]string{
		failure.FormatStated, failure.FormatSpringKafka, failure.FormatCloudStream, failure.FormatConnect, failure.FormatStreams,
		failure.FormatShareGroup, failure.FormatSmallRye, failure.FormatWatermill, failure.FormatKarafka,
	}, e.Format)
}

// OtherGroups returns the groups that read the topic besides the one that failed, and those of them that are not known to skip the resend.
func (s *Sender) OtherGroups(ctx context.Context, e errorstate.Error, topic string) (all, repeating []string, _ error) {
	readers, err := s.Preflight.OtherReaders(ctx, e.Event.Cluster, topic, Consumer{Service: e.Failure.Service, Group: s.Router.Group(e)})
	if err != nil {
		return nil, nil, err
	}
	for _, r := range readers {
		skips := targetedBySource(e)
		if !skips && addressed(e) {
			if skips, err = s.Preflight.Skips(ctx, r, e); err != nil {
				return nil, nil, err
			}
		}
		all = append(all, r.Group)
		if !skips {
			repeating = append(repeating, r.Group)
		}
	}
	return all, repeating, nil
}
