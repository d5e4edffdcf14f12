package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/usersync/usersync/tools/stack"
	"github.com/usersync/usersync/topology"
)

// usersync returns a command with default settings, but for the site's addresses and names and for -env.
func (s *site) usersync(ctx context.Context, args ...string) *exec.Cmd {
	binary := s.Binary
	if s.contender.name == "baseline" {
		binary = s.Baseline
	}
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "USERSYNC_") })
	for name, value := range map[string]string{
		"ONLY":          string(s.workload.sink),
		"KAFKA_BROKERS": strings.Join(s.brokers, ","), "KAFKA_TOPIC": s.topic, "CRM_GROUP": s.group(crmSink), "SEARCH_GROUP": s.group(searchSink),
		"CRM_DSN": s.dsn(s.name), "IDENTITY_DSN": s.dsn(s.source),
		"ES_URLS": s.searchURL, "ES_ALIAS": s.name, "ES_SHARDS": strconv.Itoa(shards), "ES_PROFILE": string(s.Profile),
	} {
		cmd.Env = append(cmd.Env, "USERSYNC_"+name+"="+value)
	}
	cmd.Env = append(cmd.Env, s.Env...)
	return cmd
}

// replica returns `usersync run` over the state directory of that name, and its admin URL.
func (s *site) replica(ctx context.Context, state string) (*exec.Cmd, string, error) {
	addr, err := stack.FreeAddr()
	return s.usersync(ctx, "run", "--admin-addr", addr, "--state-dir", filepath.Join(s.dir, state)), "http://" + addr, err
}

func runUsersync(ctx context.Context, s *site) (sample, error) {
	if err := finish(s.usersync(ctx, "migrate")); err != nil {
		return nil, err
	}
	if len(s.data.stream) > 0 {
		return s.measureFreshness(ctx)
	}
	return s.runReplicas(ctx)
}

func replayUsersync(ctx context.Context, s *site) (sample, error) {
	if err := finish(s.usersync(ctx, "replay", "--processor", string(s.workload.sink))); err != nil {
		return nil, err
	}
	left, err := s.unread(ctx, s.group(s.workload.sink), s.topic, s.data.ends())
	if err != nil || left != int64(len(s.data.backlog)) {
		return nil, errors.Join(err, fmt.Errorf("the replay goes back only %d records", left))
	}
	return s.runReplicas(ctx)
}

func (s *site) runReplicas(ctx context.Context) (result sample, err error) {
	cmds := make([]*exec.Cmd, max(1, s.workload.replicas))
	for i := range cmds {
		if cmds[i], _, err = s.replica(ctx, "state"+strconv.Itoa(i)); err != nil {
			return nil, err
		}
	}
	if result, err = s.consume(ctx, s.groups(), cmds...); err != nil {
		return nil, err
	}
	_, bad := s.data.newest()
	for _, group := range s.groups() {
		letters, err := s.ends(ctx, topology.Group{Name: group}.DeadLetters())
		if err != nil || letters.sum() != bad {
			return nil, errors.Join(err, fmt.Errorf("there are %d dead letters for %d bad records", letters.sum(), bad))
		}
	}
	return result, nil
}

// recoverTables times a replica with an empty disk from its start until it is ready. Its events are table rows.
func recoverTables(ctx context.Context, s *site) (sample, error) {
	cmd, adminURL, err := s.replica(ctx, "empty")
	if err != nil {
		return nil, err
	}
	m, err := s.startMeter()
	if err != nil {
		return nil, err
	}
	return s.whileRunning(ctx, []*exec.Cmd{cmd}, func(ctx context.Context, pids []int) (sample, error) {
		err := poll(ctx, commitPoll, func() (bool, error) {
			_, err := request(ctx, http.MethodGet, adminURL+"/readyz", nil)
			return err == nil, nil
		})
		if err != nil {
			return nil, err
		}
		result, err := m.read(s.data.traffic.users*len(s.groups()), pids...)
		return result, errors.Join(err, s.checkRecovery(ctx, adminURL))
	})
}

var sinkWrites = regexp.MustCompile(`(?m)^usersync_batch_size_count\S* (\S+)$`)

// checkRecovery sends old snapshots of the last users to be written. Only a
// recovered row can keep such a snapshot from the sinks.
func (s *site) checkRecovery(ctx context.Context, adminURL string) error {
	old := slices.Clone(s.data.backlog[max(0, len(s.data.backlog)-100):])
	for i := range old {
		old[i].version = enteredVersion
	}
	if err := s.produce(ctx, s.topic, s.data.traffic, old, func(int) {}); err != nil {
		return err
	}
	ends, err := s.ends(ctx, s.topic)
	if err != nil {
		return err
	}
	if err := s.awaitCommits(ctx, s.groups(), ends, func(float64) {}); err != nil {
		return err
	}
	metrics, err := request(ctx, http.MethodGet, adminURL+"/metrics", nil)
	if err != nil {
		return err
	}
	counts := sinkWrites.FindAllStringSubmatch(string(metrics), -1)
	if len(counts) == 0 || slices.ContainsFunc(counts, func(count []string) bool { return count[1] != "0" }) {
		return fmt.Errorf("the recovered tables should keep old snapshots from the sinks, and the metrics say %q", counts)
	}
	return nil
}
