package crm

import (
	"errors"
	"slices"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/postgres"
)

// raceTries is how often in a row one snapshot may lose a race for its cards before it is a dead letter.
const raceTries = 3

var faultLocked = &events.Fault{Cause: events.CauseLocked, Reason: "another transaction holds a lock on a card, or on something that its write needs"}

// asFault returns an *events.Fault for an error that one user's cards or values can cause, and otherwise err.
// A code cannot prove that: a trigger can fail with any of them, and for everyone.
func asFault(err error) error {
	server, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	fault := func(cause events.Cause, what string) error {
		return &events.Fault{Cause: cause, Reason: what + ": " + postgres.Redact(err).Error()}
	}
	switch code, inTrigger := server.Code, server.Where != ""; {
	case isLocked(err):
		return faultLocked
	case isRace(err) && (!inTrigger || code != pgerrcode.UniqueViolation):
		return fault(events.CauseCardRace, "three tries lost a race for a card")
	case hasCode(err, pgerrcode.CharacterNotInRepertoire, pgerrcode.UntranslatableCharacter),
		!inTrigger && hasCode(err, pgerrcode.StringDataRightTruncationDataException, pgerrcode.CheckViolation, pgerrcode.NumericValueOutOfRange):
		return fault(events.CauseRejected, "the CRM schema refuses a value")
	case hasCode(err, pgerrcode.QueryCanceled):
		return fault(events.CauseRefused, "the write takes too long")
	case postgres.IsServerState(code):
		return err
	case inTrigger || pgerrcode.IsDataException(code) || pgerrcode.IsIntegrityConstraintViolation(code) || code == pgerrcode.WithCheckOptionViolation:
		return fault(events.CauseRefused, "the CRM refuses the write")
	}
	return err
}

func hasCode(err error, codes ...string) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, server.Code)
}

func isKnownMessage(err error) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && server.Code == pgerrcode.UniqueViolation && server.SchemaName == "usersync" && server.TableName == "inbox"
}

// isRace reports whether someone else was changing the same cards or taking the same number.
func isRace(err error) bool {
	return hasCode(err, pgerrcode.UniqueViolation, pgerrcode.DeadlockDetected, pgerrcode.SerializationFailure)
}

func isLocked(err error) bool { return hasCode(err, pgerrcode.LockNotAvailable) }

// isPassing reports an error that is worth no warning where a later attempt is sure to come.
func isPassing(err error) bool { return isRace(err) || isLocked(err) }
