package main

// These workloads are about the CRM's own users: agents who edit cards, and cards that are locked or refused.

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
	"uuid"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/usersync/usersync/internal/postgres"
)

// metric returns the sum of a replica's series that match a pattern, or 0 while it does not answer.
func metric(ctx context.Context, adminURL, pattern string) (sum float64) {
	page, _ := request(ctx, http.MethodGet, adminURL+"/metrics", nil)
	for _, match := range regexp.MustCompile(`(?m)^`+pattern+` (\S+)$`).FindAllSubmatch(page, -1) {
		value, _ := strconv.ParseFloat(string(match[1]), 64)
		sum += value
	}
	return sum
}

// written are the series of the records that have reached the cards. Healing may have been first, where a card is a new link.
const written = `usersync_records_total\{outcome="(?:updated|skipped-stale)".*`

// obstacle keeps usersync from the cards that are marked, until lift is called.
type obstacle func(ctx context.Context, conn *pgx.Conn) (lift func() error, _ error)

// refusing returns a trigger that runs before or after each update. One that runs after wastes the whole statement.
func refusing(when string) obstacle {
	return func(ctx context.Context, conn *pgx.Conn) (func() error, error) {
		_, err := conn.Exec(ctx, `create function refuse() returns trigger language plpgsql as $$ begin raise 'under review'; end $$;
			create trigger refuse `+when+` update on crm.clients for each row when (old.comment = 'marked') execute function refuse()`)
		return func() error { _, err := conn.Exec(ctx, "drop trigger refuse on crm.clients"); return err }, err
	}
}

func locking(ctx context.Context, conn *pgx.Conn) (func() error, error) {
	_, err := conn.Exec(ctx, "begin; select from crm.clients where comment = 'marked' for update")
	return func() error { _, err := conn.Exec(ctx, "commit"); return err }, err
}

// past times the others while one user in a thousand meets the obstacle, and then those until they have arrived.
func past(put obstacle) step {
	return func(ctx context.Context, s *site) (result sample, err error) {
		var marked []uuid.UUID
		for user := 0; user < s.data.traffic.users; user += 1000 {
			marked = append(marked, userID(user))
		}
		cmd, adminURL, err := s.replica(ctx, "state")
		if err := errors.Join(err, finish(s.usersync(ctx, "migrate"))); err != nil {
			return nil, err
		}
		others := s.data.traffic.users - len(marked)
		err = s.inDatabase(ctx, s.name, func(conn *pgx.Conn) error {
			if _, err := conn.Exec(ctx, "update crm.clients set comment = 'marked' where investor_user_id = any ($1)", postgres.IDs(marked)); err != nil {
				return err
			}
			lift, err := put(ctx, conn)
			m, meterErr := s.startMeter()
			if err := errors.Join(err, meterErr); err != nil {
				return err
			}
			result, err = s.whileRunning(ctx, []*exec.Cmd{cmd}, func(ctx context.Context, pids []int) (sample, error) {
				err := poll(ctx, 2*commitPoll, func() (bool, error) {
					left := float64(others) - metric(ctx, adminURL, written)
					// Each look costs the replica CPU that the clean run does not pay, so the next waits until it could be the last.
					const fastestEvent = 20 * time.Microsecond
					time.Sleep(time.Duration(left) * fastestEvent)
					return left <= 0, nil
				})
				result, meterErr := m.read(others, pids...)
				lifted := time.Now()
				err = errors.Join(err, meterErr, lift(), poll(ctx, commitPoll, func() (arrived bool, _ error) {
					const all = "select bool_and(identity_user_version is not distinct from $2) from crm.clients where investor_user_id = any ($1)"
					err := conn.QueryRow(ctx, all, postgres.IDs(marked), enteredVersion+1).Scan(&arrived)
					return arrived, err
				}))
				result[arrival] = time.Since(lifted).Seconds()
				return result, errors.Join(err, s.awaitCommits(ctx, s.groups(), s.data.ends(), func(float64) {}))
			})
			return err
		})
		return result, err
	}
}

const agents = 8

// besideAgents drains the backlog while agents edit the very cards that usersync is about to write, and hold some for seconds.
func besideAgents(ctx context.Context, s *site) (sample, error) {
	cmd, adminURL, err := s.replica(ctx, "state")
	if err := errors.Join(err, finish(s.usersync(ctx, "migrate"))); err != nil {
		return nil, err
	}
	var (
		done, victims atomic.Int64
		mu            sync.Mutex
		waits         []float64
	)
	working, stop := context.WithCancel(ctx)
	defer stop()
	var group errgroup.Group
	group.Go(func() error {
		_ = poll(working, 100*time.Millisecond, func() (bool, error) {
			done.Store(int64(metric(working, adminURL, written)))
			return false, nil
		})
		return nil
	})
	for agent := range agents {
		group.Go(func() error {
			return s.inDatabase(ctx, s.name, func(conn *pgx.Conn) error {
				for random := rand.New(rand.NewPCG(uint64(agent), 1)); working.Err() == nil; time.Sleep(20 * time.Millisecond) {
					// Each agent has users of their own, so that it waits for nobody but usersync.
					place := int(done.Load())
					for place += random.IntN(6000); place < len(s.data.backlog) && s.data.backlog[place].user%agents != agent; {
						place++
					}
					if done.Load() == 0 || place >= len(s.data.backlog) {
						continue
					}
					took, err := edit(ctx, conn, s.data.backlog[place].user, random)
					if server, ok := errors.AsType[*pgconn.PgError](err); ok && server.Code == pgerrcode.DeadlockDetected {
						victims.Add(1)
					} else if err != nil {
						return fmt.Errorf("an agent's edit: %w", err)
					}
					mu.Lock()
					waits = append(waits, took.Seconds()*1000)
					mu.Unlock()
				}
				return nil
			})
		})
	}
	result, err := s.consume(ctx, s.groups(), cmd)
	stop()
	if err := errors.Join(err, group.Wait()); err != nil || len(waits) == 0 {
		return nil, errors.Join(err, errors.New("the agents did not do their work"))
	}
	result[agentEdits], result[agentVictims] = float64(len(waits)), float64(victims.Load())
	result[agentP50], result[agentP99], result[agentMax] = quantile(waits, 0.5), quantile(waits, 0.99), quantile(waits, 1)
	return result, nil
}

// edit changes a user's two cards in either order, now and then with two seconds between them, and returns how long the statements took.
func edit(ctx context.Context, conn *pgx.Conn, user int, random *rand.Rand) (took time.Duration, err error) {
	err = pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		for i, card := range random.Perm(2) {
			if i == 1 && random.IntN(100) == 0 {
				time.Sleep(2 * time.Second)
			}
			started := time.Now()
			_, err := tx.Exec(ctx, "update crm.clients set comment = 'edited' where investor_user_id = $1 and tenant_id = $2 and deleted_at is null", postgres.ID(userID(user)), postgres.ID(companyID(user+card)))
			if took += time.Since(started); err != nil {
				return err
			}
		}
		return nil
	})
	return took, err
}
