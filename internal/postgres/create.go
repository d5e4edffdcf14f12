package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
)

// CreateSchema creates a schema unless it exists. Unlike `if not exists`, it
// needs no privilege where an administrator has made the schema already.
func CreateSchema(ctx context.Context, pool *pgxpool.Pool, name string) error {
	return createUnless(ctx, pool, "to_regnamespace", name, "create schema if not exists "+Quote(name))
}

// CreateIfAbsent runs ddl, and creates the schema, unless the named table or view exists.
func CreateIfAbsent(ctx context.Context, pool *pgxpool.Pool, name, ddl string) error {
	if schema, _, qualified := strings.Cut(name, "."); qualified {
		if err := CreateSchema(ctx, pool, schema); err != nil {
			return err
		}
	}
	return createUnless(ctx, pool, "to_regclass", name, ddl)
}

func createUnless(ctx context.Context, pool *pgxpool.Pool, lookup, name, ddl string) error {
	var exists bool
	err := pool.QueryRow(ctx, "select "+lookup+"($1) is not null", Quote(name)).Scan(&exists)
	if err == nil && !exists {
		_, err = pool.Exec(ctx, ddl)
	}
	if err != nil {
		return fmt.Errorf("create %s: %w", name, Redact(err))
	}
	return nil
}
