package main

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/tools/chaos/oracle"
)

func TestTheToolAndItsOracleShareNoCodeWithTheProduct(t *testing.T) {
	const module = "github.com/usersync/usersync/"
	for pkg, allowed := range map[string][]string{
		".":        {"tools/chaos", "tools/chaos/load", "tools/chaos/oracle", "tools/stack", "tools/faultproxy"},
		"./oracle": {"tools/chaos/oracle"},
	} {
		dependencies, err := exec.Command("go", "list", "-deps", pkg).Output()
		require.NoError(t, err)
		var own []string
		for path := range strings.FieldsSeq(string(dependencies)) {
			if name, found := strings.CutPrefix(path, module); found {
				own = append(own, name)
			}
		}
		assert.ElementsMatch(t, allowed, own, pkg)
	}
}

func TestEveryMutantsPatchStillApplies(t *testing.T) {
	root, err := moduleRoot(t.Context())
	require.NoError(t, err)
	for _, m := range mutants {
		_, err := m.patch(root)
		assert.NoError(t, err)
	}
	_, err = mutant{file: "go.mod", guard: "text that is not there"}.patch(root)
	assert.ErrorContains(t, err, "update the patch")
}

func TestEveryMutantTurnsTheSimulationRed(t *testing.T) {
	root, err := moduleRoot(t.Context())
	require.NoError(t, err)
	for _, m := range mutants {
		output, err := m.goCommand(t.Context(), root, t.TempDir(), "test", "-vet=off", "-count=1", "-run=TestSimulation", "./topology/pipeline")
		assert.Error(t, err, m.name)
		assert.Regexp(t, `invariant \d`, string(output), m.name)
		t.Logf("%s: %s", m.name, output)
	}
}

func TestASeedGivesOnePlanWithAsManyFaultsAsAsked(t *testing.T) {
	for seed := range uint64(8) {
		for _, faults := range []int{2, 12, 31} {
			p := newPlan(seed, 1000, faults)
			require.Equal(t, p, newPlan(seed, 1000, faults))
			if p.takeover {
				faults -= len(takeoverTargets)
			}
			assert.Len(t, p.storm, faults)
		}
	}
}

func TestAnyFourSeedsInARowHaveEveryKindOfFault(t *testing.T) {
	for first := range uint64(20) {
		seen := map[kind]bool{}
		for seed := first; seed < first+4; seed++ {
			for _, f := range newPlan(seed, 1000, 12).storm {
				seen[f.kind] = true
				if f.kind == freeze {
					assert.Greater(t, f.hold, stormSession, "a freeze outlasts the session")
				}
			}
		}
		assert.Len(t, seen, len(allKinds)-len(driftKinds)-len(hostKinds), "from seed %d", first)
	}
}

func TestEveryDriftPlanHasEveryKindOfDrift(t *testing.T) {
	for seed := range uint64(10) {
		var kinds []kind
		for _, f := range newDriftPlan(seed, 1000, 12).storm {
			kinds = append(kinds, f.kind)
		}
		assert.Subset(t, kinds, driftKinds)
		assert.Len(t, kinds, 12)
	}
}

func TestAFailureSaysHowToRepeatItAndWhereItsLogsAre(t *testing.T) {
	var out bytes.Buffer
	report := newSummary(&out)
	r := result{
		Name: "seed-7", Seed: 7, Logs: "logs/seed-7",
		Findings: map[oracle.Kind]int{oracle.LostUpdate: 2}, Examples: []oracle.Finding{{Kind: oracle.LostUpdate}},
	}
	report.add(r, r.failed(), "-seed 7")
	assert.Equal(t, 1, report.Failed)
	for _, text := range []string{"seed-7: FAILED", "lost update: 2", "make chaos CHAOSFLAGS='-seed 7'", "logs/seed-7"} {
		assert.Contains(t, out.String(), text)
	}
}

func TestEachTakeoverIsHeldToItsOwnTarget(t *testing.T) {
	assert.False(t, result{Takeover: map[kind]float64{kill: 19, terminate: 9}}.missesTarget())
	assert.True(t, result{Takeover: map[kind]float64{kill: 21, terminate: 9}}.missesTarget())
	assert.True(t, result{Takeover: map[kind]float64{kill: 19, terminate: 11}}.missesTarget())
}
