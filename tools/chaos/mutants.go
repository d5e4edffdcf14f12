package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/usersync/usersync/tools/chaos/oracle"
)

// mutant is the product with one guard taken out.
type mutant struct {
	name string
	// In file, which is relative to the module, the one occurrence of guard becomes broken.
	file, guard, broken string
	// symptom is what the oracle must find.
	symptom oracle.Kind
}

var mutants = []mutant{
	{"commit-order", "topology/pipeline/pipeline.go", "	b := p.flushing\n", "	b := p.flushing\n	p.Log.Commit(Source, p.Position(Source))\n", oracle.LostUpdate},
	{"table-pinning", "topology/pipeline/pipeline.go", "entry.Row}, Partition: p.Partition}", "entry.Row}, Partition: int32(entry.User[15] % 2)}", oracle.LeftoverDocument},
	{"former-company", "processors/search_rules.go", "before.Routing != uuid.Nil() && before.Routing != row.Routing", "false", oracle.MisplacedDocument},
}

// mutantPlan exposes all three. A replica dies with changes queued for sinks
// that it cannot reach, which an early commit loses. Then the others lose their
// state, after which only a recovered row keeps a late version from reviving a
// user who has left. Moves between shards happen throughout.
var mutantPlan = plan{seed: 1, events: 12_000, length: 14 * time.Second, storm: []fault{
	{kind: swallow, at: 3 * time.Second, hold: 2 * time.Second, seat: 0, link: database},
	{kind: swallow, at: 3 * time.Second, hold: 2 * time.Second, seat: 0, link: engine},
	{kind: kill, at: 4500 * time.Millisecond, seat: 0},
	{kind: wipeState, at: 6 * time.Second, seat: 1},
	{kind: wipeState, at: 6 * time.Second, seat: 2},
}}

// tryMutants runs one plan on the real binary, which must pass, and on each mutant, which must not.
func (o options) tryMutants(ctx context.Context, report *summary) error {
	root, err := moduleRoot(ctx)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "usersync-mutants-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	for _, m := range mutants {
		fmt.Println("building mutant", m.name)
		if output, err := m.goCommand(ctx, root, dir, "build", "-o", filepath.Join(dir, m.name), "./cmd/usersync"); err != nil {
			return fmt.Errorf("mutant %s: %w\n%s", m.name, err, output)
		}
	}
	return withServices(ctx, func(s *services) {
		const repeat = "-mutants"
		control := s.try(ctx, "unbroken", o.binary, mutantPlan, o.logs)
		report.add(control, control.failed(), repeat)
		for _, m := range mutants {
			if ctx.Err() != nil {
				return
			}
			r := s.try(ctx, "mutant-"+m.name, filepath.Join(dir, m.name), mutantPlan, o.logs)
			if r.Error == "" && r.Findings[m.symptom] == 0 {
				r.Error = fmt.Sprintf("the oracle should have found: %s", m.symptom)
			}
			report.add(r, r.Error != "", repeat)
		}
	})
}

func moduleRoot(ctx context.Context) (string, error) {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("find the source, from within which the mutants are built: %w", err)
	}
	return strings.TrimSpace(string(root)), nil
}

func (m mutant) patch(root string) ([]byte, error) {
	source, err := os.ReadFile(filepath.Join(root, m.file))
	if err != nil {
		return nil, err
	}
	if n := strings.Count(string(source), m.guard); n != 1 {
		return nil, fmt.Errorf("%s has %q %d times, not once: update the patch in tools/chaos/mutants.go", m.file, m.guard, n)
	}
	return []byte(strings.Replace(string(source), m.guard, m.broken, 1)), nil
}

// goCommand runs a go command on the mutant. It leaves the source as it is: the compiler reads the patched file from an overlay in dir.
func (m mutant) goCommand(ctx context.Context, root, dir, verb string, args ...string) ([]byte, error) {
	patched, err := m.patch(root)
	if err != nil {
		return nil, err
	}
	stem := filepath.Join(dir, m.name)
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {filepath.Join(root, m.file): stem + ".go"}})
	if err := errors.Join(err, os.WriteFile(stem+".go", patched, 0o600), os.WriteFile(stem+".json", overlay, 0o600)); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "go", append([]string{verb, "-overlay", stem + ".json"}, args...)...)
	cmd.Dir = root
	return cmd.CombinedOutput()
}
