package main

import (
	"runtime"
	"time"

	"github.com/prometheus/procfs"
)

// figure names one measurement of a run, as the JSON report does.
type figure string

const (
	eventCount figure = "events"
	seconds    figure = "seconds"
	rate       figure = "eventsPerSecond"
	// firstCommit is in seconds from the start, and steadyRate counts from when the groups have formed.
	firstCommit figure = "firstCommitSeconds"
	steadyRate  figure = "steadyEventsPerSecond"

	ownCPU    figure = "cpuMicrosPerEvent"
	sinkCPU   figure = "sinkCpuMicrosPerEvent"
	brokerCPU figure = "brokerCpuMicrosPerEvent"
	peakRSS   figure = "peakRssMB"

	outdatedDocuments figure = "outdatedDocuments"

	crmP50    figure = "crmP50Millis"
	crmP99    figure = "crmP99Millis"
	searchP50 figure = "searchP50Millis"
	searchP99 figure = "searchP99Millis"

	// arrival is from the end of a refusal or a lock until its users are all written.
	arrival      figure = "arrivalSeconds"
	agentEdits   figure = "agentEdits"
	agentVictims figure = "agentDeadlockVictims"
	agentP50     figure = "agentP50Millis"
	agentP99     figure = "agentP99Millis"
	agentMax     figure = "agentMaxMillis"

	verifyCRMSeconds    figure = "verifyCrmSeconds"
	verifySearchSeconds figure = "verifySearchSeconds"
	rebuildSeconds      figure = "rebuildSeconds"
	// These are the times of a pass flat out, with nothing to mend and with so many users drifted.
	cleanCRMSeconds      figure = "cleanPassCrmSeconds"
	cleanSearchSeconds   figure = "cleanPassSearchSeconds"
	bothSeconds          figure = "cleanPassBothSeconds"
	drifted              figure = "driftedUsers"
	driftedCRMSeconds    figure = "driftedPassCrmSeconds"
	driftedSearchSeconds figure = "driftedPassSearchSeconds"
	passPeakRSS          figure = "passPeakRssMB"
	// At the default pace, passShare is its part of the machine, and rateBesidePass the drain rate against that with no pass.
	passShare      figure = "passShareOfMachine"
	rateBesidePass figure = "rateBesidePass"
)

// sample is what one run measured. A figure that does not apply is absent.
type sample map[figure]float64

type serverPIDs struct{ postgres, engine, broker int }

// meter measures time and CPU between its start and its reading.
type meter struct {
	start time.Time
	// watched are the processes whose CPU time goes to each figure, and before is what they had used.
	watched map[figure][]int
	before  sample
}

func (s *site) startMeter() (*meter, error) {
	m := &meter{watched: map[figure][]int{}}
	if s.servers != (serverPIDs{}) {
		m.watched[brokerCPU] = []int{s.servers.broker}
		for _, of := range s.workload.sink.each() {
			m.watched[sinkCPU] = append(m.watched[sinkCPU], map[sink]int{crmSink: s.servers.postgres, searchSink: s.servers.engine}[of])
		}
	}
	runtime.GC() // so that the garbage of the set-up is not collected during the run
	return m, m.restart()
}

// restart begins the measurement anew, with the contender's processes that are already running.
func (m *meter) restart(own ...int) (err error) {
	m.watched[ownCPU] = own
	m.before, err = m.cpuSeconds()
	m.start = time.Now()
	return err
}

// cpuSeconds counts a server's children too, living and ended: they are PostgreSQL's backends.
func (m *meter) cpuSeconds() (sample, error) {
	const ticksPerSecond = 100
	processes, err := procfs.AllProcs()
	used := sample{}
	for _, process := range processes {
		stat, err := process.Stat()
		if err != nil {
			continue // it has just ended
		}
		for name, pids := range m.watched {
			for _, pid := range pids {
				switch {
				case name == ownCPU && pid == stat.PID:
					used[name] += stat.CPUTime()
				case name != ownCPU && (pid == stat.PID || pid == stat.PPID):
					used[name] += stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/ticksPerSecond
				}
			}
		}
	}
	return used, err
}

// read returns the figures for so many events. Processes started since the meter are given here.
func (m *meter) read(events int, started ...int) (sample, error) {
	elapsed, n := time.Since(m.start).Seconds(), float64(events)
	m.watched[ownCPU] = append(m.watched[ownCPU], started...)
	used, err := m.cpuSeconds()
	result := sample{eventCount: n, seconds: elapsed, rate: n / elapsed, steadyRate: n / elapsed}
	for name, total := range used {
		result[name] = (total - m.before[name]) * 1e6 / n
	}
	return result, err
}

// peakMegabytes returns the highest resident memory that any one of the processes has had.
func peakMegabytes(pids []int) (peak float64, err error) {
	for _, pid := range pids {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return 0, err
		}
		status, err := process.NewStatus()
		if err != nil {
			return 0, err
		}
		peak = max(peak, float64(status.VmHWM)/1e6)
	}
	return peak, nil
}
