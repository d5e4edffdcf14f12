package explain

import (
	"fmt"
	"slices"
	"strings"
	"uuid"

	"github.com/usersync/usersync/heal"
	"github.com/usersync/usersync/processors"
)

// Verdict is how a projection stands for one user.
type Verdict string

// The verdicts. Only Right is good.
const (
	Right      Verdict = "right"
	Behind     Verdict = "behind"     // an event is on its way, or has not been published
	Refused    Verdict = "refused"    // the newest event, or the source's row, cannot be applied
	Conflict   Verdict = "conflict"   // a card waits for its phone number
	Missing    Verdict = "missing"    // there should be a document
	Wrong      Verdict = "wrong"      // the sink differs, and no event will mend that
	Absent     Verdict = "absent"     // nothing knows of this user
	Unverified Verdict = "unverified" // nothing is known to be wrong, and there is no source to say that it is right
	Unknown    Verdict = "unknown"    // a service did not answer
)

// judge tries the verdicts from the most telling down. Whatever is known to be wrong is said even if more could not be checked.
func (r *Report) judge(user uuid.UUID) {
	resync := fmt.Sprintf("`usersync resync %s`", user)
	drift := slices.DeleteFunc(slices.Clone(r.findings), func(f heal.Finding) bool { return !f.IsDrift() })
	has := func(kind heal.Kind) bool {
		return slices.ContainsFunc(r.findings, func(f heal.Finding) bool { return f.Kind == kind })
	}
	// The sink may have got there by healing, or before a replay began.
	shown := int64(-1)
	if r.truth != nil && len(drift) == 0 && !has(heal.Unwritable) && len(r.Errors) == 0 {
		shown = r.truth.Version
	}
	say := func(verdict Verdict, next, format string, args ...any) {
		r.Verdict, r.Cause, r.Next = verdict, fmt.Sprintf(format, args...), next
	}

	switch waiting := slices.IndexFunc(r.Targets, func(t processors.Target) bool { return t.Conflict }); {
	case r.awaitsUnread(shown):
		r.sayBehind()
	case r.letterStands(shown):
		say(Refused, "Mend the cause, then have the user saved again or run `usersync dlq redrive --user "+user.String()+"`.",
			"An event was refused with %s: %s.", r.Letter.Code, r.Letter.Reason)
	case has(heal.Unwritable):
		say(Refused, "Correct the user in the identity service.", "The user has no first name or no valid phone, so the cards are left as they were.")
	case has(heal.Missing):
		say(Missing, "The background pass adds it; "+resync+" does so now.", "The index has no document for this user.%s", r.unpublished())
	case len(drift) > 0 && r.unpublished() != "":
		say(Behind, "If that lasts, check the producer's outbox; "+resync+" writes it now.", "The sink differs.%s", r.unpublished())
	case len(drift) > 0 && !slices.ContainsFunc(drift, func(f heal.Finding) bool { return !f.IsEdit() }):
		say(Wrong, "It lasts until the user's next change; "+resync+" undoes it now.", "It differs at the same version, as after an edit by hand: %s.", kindsOf(drift))
	case len(drift) > 0:
		say(Wrong, "Healing mends it; "+resync+" does so now.", "It differs: %s.", kindsOf(drift))
	case waiting >= 0:
		card := r.Targets[waiting]
		say(Conflict, "Give the holder another number, or merge or delete it. The number then follows by itself.",
			"Card %s keeps its old number, since card %s of the same agency holds the new one.", card.ID, card.Holder)
	case len(r.Errors) > 0:
		say(Unknown, "Ask again, or run `usersync doctor`.", "Not everything could be checked.")
	case r.Row == nil && len(r.Targets) == 0 && (r.Source == nil || r.Source.Version == 0):
		say(Absent, "Check the id.", "Nothing here knows this user.")
	case r.Source == nil:
		compared := "The sink agrees with the user's newest event."
		if r.truth == nil {
			compared = "There is no event to compare the sink with."
		}
		say(Unverified, "Set USERSYNC_IDENTITY_DSN, or run `usersync explain` where it is set.", "%s The users table was not asked.", compared)
	case r.Source.Version < 1 && len(r.Targets) > 0:
		say(Unverified, "", "The users table has no version of this user, so the cards keep what they last got.")
	case r.Source.Version < 1:
		say(Right, "", "The user has gone from the users table, and the sink holds nothing.")
	case len(r.Targets) == 0:
		say(Right, "", "The sink holds nothing for this user, and should not.")
	default:
		say(Right, "", "It shows version %d, as the users table does.", r.Source.Version)
	}
}

func (r *Report) awaitsUnread(shown int64) bool {
	switch u := r.Unread; {
	case u == nil:
		return false
	case u.Erasure:
		return shown != 0
	default:
		return u.Version > shown || u.Version < 1
	}
}

// letterStands reports whether nothing has corrected the letter since.
func (r *Report) letterStands(shown int64) bool {
	l := r.Letter
	if l == nil || r.Source != nil && len(r.Targets) > 0 && shown > 0 && shown >= l.Version {
		return false
	}
	return r.Row == nil || !r.Row.Corrects(l.Source.Offset, l.Version)
}

func (r *Report) sayBehind() {
	what := fmt.Sprintf("Version %d", r.Unread.Version)
	if r.Unread.Version < 1 {
		what = "An event"
	}
	r.Verdict, r.Cause = Behind, fmt.Sprintf("%s waits in partition %d, at offset %d.", what, r.Unread.Partition, r.Unread.Offset)
	switch {
	case r.delay != "":
		r.Cause, r.Next = r.Cause+" It is held up: "+r.delay+".", "Remove that cause. The event then goes through by itself."
	case r.Partition.Owner == "":
		r.Cause, r.Next = r.Cause+" No replica reads that partition.", "Start a replica of this processor."
	default:
		r.Next = fmt.Sprintf("Wait. If it does not move, /healthz of its owner, `%s`, has the cause.", r.Partition.Owner)
	}
}

// unpublished returns a sentence, after a space, if the source is further on than the topic.
func (r *Report) unpublished() string {
	if r.Source == nil || r.Source.Version < 1 || len(r.Errors) > 0 || r.Row != nil && r.Row.Version >= r.Source.Version {
		return ""
	}
	return fmt.Sprintf(" The users table is at version %d, and no event has brought that.", r.Source.Version)
}

func kindsOf(findings []heal.Finding) string {
	var kinds []string
	for _, f := range findings {
		kinds = append(kinds, strings.ReplaceAll(string(f.Kind), "_", " "))
	}
	slices.Sort(kinds)
	return strings.Join(slices.Compact(kinds), ", ")
}
