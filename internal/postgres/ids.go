package postgres

import (
	"uuid"

	"github.com/jackc/pgx/v5/pgtype"
)

// ID converts a UUID to the type that pgx encodes without a detour through text. uuid.Nil becomes null.
func ID(id uuid.UUID) pgtype.UUID { return pgtype.UUID{Bytes: id, Valid: id != uuid.Nil()} }

// IDs converts a list for a uuid[] parameter.
func IDs(ids []uuid.UUID) []pgtype.UUID {
	converted := make([]pgtype.UUID, len(ids))
	for i, id := range ids {
		converted[i] = ID(id)
	}
	return converted
}
