package oracle

import (
	"bytes"
	"context"
	"fmt"
	"regexp"

	"github.com/twmb/franz-go/pkg/kgo"
)

// processor is how one consumer group names and chooses its dead letters.
type processor struct {
	prefix string
	cause  func(*reading) string
}

var (
	crm    = processor{"CRM_IDENTITY_SYNC_", func(r *reading) string { return r.crmCause }}
	search = processor{"IDENTITY_USER_SEARCH_", func(r *reading) string { return r.searchCause }}
)

// RefusedCode is that of a letter for a good record whose user a trigger has singled out.
const RefusedCode = "CRM_IDENTITY_SYNC_REFUSED"

// MayBeRefused matches the ids of those users.
var MayBeRefused = regexp.MustCompile(`[0-3]7$`)

func (s Site) checkLetters(ctx context.Context, truth *Truth, v *Verdict) error {
	if truth.fromSource {
		return nil
	}
	for group, p := range map[string]processor{s.CRMGroup: crm, s.SearchGroup: search} {
		letters, err := s.readTopic(ctx, group+".dlq")
		if err != nil {
			return err
		}
		v.compareLetters(truth, p, letters)
	}
	return nil
}

func (v *Verdict) compareLetters(truth *Truth, p processor, letters []*kgo.Record) {
	v.Checked.Letters += len(letters)
	answered := map[place]bool{}
	for _, letter := range letters {
		headers := map[string]string{}
		for _, h := range letter.Headers {
			headers[h.Key] = string(h.Value)
		}
		var at place
		origin, code, key := headers["source-partition"]+"/"+headers["source-offset"], headers["error-code"], string(letter.Key)
		_, err := fmt.Sscanf(origin, "%d/%d", &at.partition, &at.offset)
		switch r := truth.records[at]; {
		case err != nil || r == nil || headers["source-topic"] != r.Topic:
			v.add(WrongLetter, key, "%s names no record: %s %s", code, headers["source-topic"], origin)
		case p.cause(r) == "" && code == RefusedCode && MayBeRefused.MatchString(key):
			v.Checked.Refusals++
		case p.cause(r) == "":
			v.add(NeedlessLetter, key, "record %s has %s: %s", origin, code, headers["error-message"])
		case code != p.prefix+p.cause(r):
			v.add(WrongLetter, key, "record %s has %s, not %s", origin, code, p.prefix+p.cause(r))
		case !bytes.Equal(letter.Key, r.Key) || !bytes.Equal(letter.Value, r.Value) || headers["error-message"] == "":
			v.add(WrongLetter, key, "%s for record %s lacks the original key, the original value or a message", code, origin)
		case answered[at]:
			v.Checked.RepeatedLetters++
		default:
			answered[at] = true
		}
	}
	for at, r := range truth.records {
		if cause := p.cause(r); cause != "" && !answered[at] {
			v.add(MissingLetter, string(r.Key), "record %d/%d has no %s", at.partition, at.offset, p.prefix+cause)
		}
	}
}
