package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"

	"github.com/usersync/usersync/internal/postgres"
)

// healing is a site whose backlog has been applied, and what has been measured there.
type healing struct {
	*site
	result sample
	// touched is how many users have been given a second change.
	touched int
}

// measureHealing times the background pass beside `verify` and `rebuild`, and live traffic beside the pass.
func measureHealing(ctx context.Context, s *site) (sample, error) {
	// A pass that began during the load would count the time until it is resumed.
	settings := s.Env
	s.Env = append(slices.Clip(settings), "USERSYNC_RECONCILE_INTERVAL=0")
	result, err := runUsersync(ctx, s)
	s.Env = settings
	h := &healing{site: s, result: result}
	for _, step := range []func(context.Context) error{s.rest, h.cleanPasses, h.driftedPasses, h.liveTraffic} {
		if err == nil {
			err = step(ctx)
		}
	}
	if err == nil {
		err = h.command(ctx, rebuildSeconds, "rebuild", "--rollback-window", "0")
	}
	s.data.backlog, s.data.stream = slices.Concat(s.data.backlog, s.data.stream, s.data.unpublished), nil
	return result, err
}

func (h *healing) command(ctx context.Context, f figure, args ...string) error {
	started := time.Now()
	err := finish(h.usersync(ctx, args...))
	h.result[f] = time.Since(started).Seconds()
	return err
}

var passDone = regexp.MustCompile(`"background pass done".*"took":"([^"]+)"`)

// pass runs a replica until each of its processors has ended a pass that had no time to spare, and records the longest.
func (h *healing) pass(ctx context.Context, f figure, of sink) error {
	cmd, _, err := h.replica(ctx, "state0")
	if err != nil {
		return err
	}
	cmd.Env = append(cmd.Env, "USERSYNC_RECONCILE_INTERVAL=10s", "USERSYNC_ONLY="+string(of))
	run, err := h.whileRunning(ctx, []*exec.Cmd{cmd}, func(ctx context.Context, _ []int) (sample, error) {
		return sample{}, poll(ctx, commitPoll, func() (bool, error) {
			log, err := os.ReadFile(filepath.Join(h.dir, "log"))
			done := 0
			for _, one := range of.each() {
				if match := regexp.MustCompile(`"background pass done","processor":"` + string(one) + `".*`).Find(log); match != nil {
					took, _ := time.ParseDuration(string(passDone.FindSubmatch(match)[1]))
					h.result[f], done = max(h.result[f], took.Seconds()), done+1
				}
			}
			return done == len(of.each()), err
		})
	})
	h.result[passPeakRSS] = max(h.result[passPeakRSS], run[peakRSS])
	return err
}

func (h *healing) cleanPasses(ctx context.Context) error {
	return errors.Join(
		h.command(ctx, verifyCRMSeconds, "verify", "--only", "crm"), h.pass(ctx, cleanCRMSeconds, crmSink),
		h.command(ctx, verifySearchSeconds, "verify", "--only", "search"), h.pass(ctx, cleanSearchSeconds, searchSink))
}

// change gives some more users their next version in the source, and returns its events.
func (h *healing) change(ctx context.Context, share float64) (changes []event, err error) {
	var users []uuid.UUID
	for _, e := range h.data.backlog[h.touched:][:int(share*float64(h.data.traffic.users))] {
		changes, users = append(changes, event{user: e.user, version: e.version + 1}), append(users, userID(e.user))
	}
	h.touched += len(changes)
	return changes, h.inDatabase(ctx, h.source, func(conn *pgx.Conn) error {
		if _, err := conn.Exec(ctx, "delete from identity.users where id = any ($1)", postgres.IDs(users)); err != nil {
			return err
		}
		return h.data.traffic.copyToSource(ctx, conn, len(changes), func(i int) event { return changes[i] })
	})
}

// driftedPasses mend a tenth of the users, whose events are never published.
func (h *healing) driftedPasses(ctx context.Context) (err error) {
	if h.data.unpublished, err = h.change(ctx, 0.1); err != nil {
		return err
	}
	h.result[drifted] = float64(len(h.data.unpublished))
	return errors.Join(h.pass(ctx, driftedCRMSeconds, crmSink), h.pass(ctx, driftedSearchSeconds, searchSink), h.pass(ctx, bothSeconds, bothSinks))
}

// liveTraffic drains backlogs with the pass at its default pace and with none, in turn, and then times a steady stream beside it.
func (h *healing) liveTraffic(ctx context.Context) error {
	rates := map[bool][]float64{}
	for _, on := range []bool{true, false, false, true, true, false, false, true} {
		changes, err := h.change(ctx, 0.08)
		cmd, _, replicaErr := h.replica(ctx, "state0")
		if err := errors.Join(err, replicaErr, h.produce(ctx, h.topic, h.data.traffic, changes, func(int) {})); err != nil {
			return err
		}
		if h.data.backlog = append(h.data.backlog, changes...); !on {
			cmd.Env = append(cmd.Env, "USERSYNC_RECONCILE_INTERVAL=0")
		}
		run, err := h.consume(ctx, h.groups(), cmd)
		if err != nil {
			return err
		}
		rates[on] = append(rates[on], float64(len(changes))/run[seconds])
	}
	h.result[rateBesidePass] = quantile(rates[true], 0.5) / quantile(rates[false], 0.5)

	cmd, adminURL, err := h.replica(ctx, "state0")
	if err != nil {
		return err
	}
	run, err := h.whileRunning(ctx, []*exec.Cmd{cmd}, func(ctx context.Context, pids []int) (last sample, err error) {
		if h.result[passShare], err = h.idleShare(ctx, adminURL, pids); err != nil {
			return nil, err
		}
		// The first streams warm the broker and the engine, which have seen only large requests.
		for round := range warmRounds {
			h.data.backlog = append(h.data.backlog, h.data.stream...)
			if h.data.stream, err = h.change(ctx, 0.03); err != nil {
				return nil, err
			}
			if last, err = h.timeStream(ctx, pids); err != nil {
				return nil, err
			}
			progress("stream %d: p99 %.0f ms to the CRM and %.0f ms to searchable", round+1, last[crmP99], last[searchP99])
		}
		return last, nil
	})
	h.result[crmP99], h.result[searchP99], h.result[passPeakRSS] = run[crmP99], run[searchP99], max(h.result[passPeakRSS], run[peakRSS])
	return err
}

// idleShare returns the part of the machine that the replica and the services use while both passes run and no event comes.
func (h *healing) idleShare(ctx context.Context, adminURL string, pids []int) (float64, error) {
	const settling, watched = 20 * time.Second, 30 * time.Second
	time.Sleep(settling)
	health, err := request(ctx, "GET", adminURL+"/healthz", nil)
	if err != nil || len(regexp.MustCompile(`"pass":`).FindAll(health, -1)) != len(bothSinks.each()) {
		return 0, errors.Join(err, errors.New("the passes are not running"))
	}
	m, err := h.startMeter()
	if err = errors.Join(err, m.restart(pids...)); err != nil {
		return 0, err
	}
	time.Sleep(watched)
	used, err := m.read(1)
	return (used[ownCPU] + used[sinkCPU] + used[brokerCPU]) / 1e6 / used[seconds] / float64(runtime.NumCPU()), err
}
