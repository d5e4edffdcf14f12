package search

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"uuid"

	"github.com/cespare/xxhash/v2"
)

// position is a place in the order of results: score descending, then UserId.
// A score depends on the term and the one document, never on the rest of the
// index, so a position stays good while other users change.
type position struct {
	Wide  bool // the results are the wide guesses
	Score float32
	User  uuid.UUID // uuid.Nil() before the first result
	// Dropped counts the hits so far that the source has not confirmed.
	Dropped uint32
	// In the order of names, Name tells whether User has been renamed since, and Passed is the place to go on from if so.
	Name   uint16
	Passed uint32
}

// cursorData needs no signature: a forged cursor only picks a place among
// results that the scope allows anyway.
type cursorData struct {
	Position position
	Search   uint16 // catches a cursor from another search, and is too short to reveal the term
}

func fingerprint(scope Scope, req Request) uint16 {
	return uint16(xxhash.Sum64String(fmt.Sprintf("%s %q %q %q %s", scope.company, req.Term, req.Types, req.Statuses, req.Sort)))
}

func (p position) cursor(scope Scope, req Request) *string {
	raw, _ := binary.Append(nil, binary.BigEndian, cursorData{p, fingerprint(scope, req)}) // fails only for a type of no fixed size
	return optional(base64.RawURLEncoding.EncodeToString(raw))
}

func parseCursor(scope Scope, req Request) (position, error) {
	if req.Cursor == "" {
		return position{}, nil
	}
	var data cursorData
	raw, err := base64.RawURLEncoding.DecodeString(req.Cursor)
	if err == nil {
		_, err = binary.Decode(raw, binary.BigEndian, &data)
	}
	finite := data.Position.Score >= 0 && data.Position.Score <= math.MaxFloat32
	if err != nil || len(raw) != binary.Size(data) || !finite || data.Search != fingerprint(scope, req) {
		return position{}, invalid(CodeInvalidCursor, "cursor must be the nextCursor of a search with the same company, term, filters and order")
	}
	return data.Position, nil
}
