package stack

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// SearchOptions configures the search engine.
type SearchOptions struct {
	// Engine defaults to OpenSearch.
	Engine Engine
	// HeapMB defaults to 1024.
	HeapMB int
	// QuickStart turns the optimising compiler off. The node starts sooner and
	// runs slower, which suits tests and spoils benchmarks.
	QuickStart bool
	// Settings are node settings, and override this package's.
	Settings map[string]string
	// Files are written into the node's directory, such as config/roles.yml.
	Files map[string]string
}

// Search is a single node, by default without authentication.
type Search struct{ server }

// StartSearch starts an empty node.
func StartSearch(ctx context.Context, opts SearchOptions) (*Search, error) {
	engine := cmp.Or(opts.Engine, OpenSearch)
	dist, err := engine.install(ctx)
	if err != nil {
		return nil, err
	}
	s := &Search{server{name: string(engine), stop: syscall.SIGTERM, crash: syscall.SIGKILL}}
	s.ready = s.ping
	s.command = func(ctx context.Context) *exec.Cmd {
		cmd := s.dir.Command(ctx, filepath.Join(dist.home, "bin", s.name))
		cmd.Env = append(cmd.Env,
			dist.envPrefix+"JAVA_HOME="+dist.jdk,
			dist.envPrefix+"PATH_CONF="+s.dir.Join("config"),
			dist.envPrefix+"TMPDIR="+s.dir.Join("tmp"))
		return cmd
	}
	err = s.open(func() error {
		if err := s.configure(dist, opts); err != nil {
			return err
		}
		return s.Start(ctx)
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// URL returns the base URL of the HTTP API.
func (s *Search) URL() string { return "http://" + s.addr }

const consoleLogging = `appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = [%d{ISO8601}][%p][%c{1.}] %m%n
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
`

func (s *Search) configure(dist distribution, opts SearchOptions) error {
	stock, err := os.ReadFile(filepath.Join(dist.home, "config", "jvm.options"))
	if err != nil {
		return err
	}
	// These stock options write into the installation, which is shared.
	jvm := slices.DeleteFunc(strings.Split(string(stock), "\n"), func(option string) bool {
		return strings.Contains(option, ".log") || strings.Contains(option, "HeapDump")
	})
	heap := cmp.Or(opts.HeapMB, 1024)
	jvm = append(jvm, fmt.Sprintf("-Xms%dm", heap), fmt.Sprintf("-Xmx%dm", heap), noPerfData)
	if opts.QuickStart {
		jvm = append(jvm, quickStartJIT, "-XX:-AlwaysPreTouch")
	}

	settings := map[string]string{
		"discovery.type": "single-node",
		"network.host":   "127.0.0.1",
		"http.port":      portOf(s.addr),
		"transport.port": "0",
		"path.data":      s.dir.Join("data"),
		"path.logs":      s.dir.Join("logs"),
		// A developer's disk is often fuller than the watermarks allow.
		"cluster.routing.allocation.disk.threshold_enabled": "false",
	}
	maps.Copy(settings, dist.settings)
	maps.Copy(settings, opts.Settings)
	if err := s.dir.WriteFiles(opts.Files); err != nil {
		return err
	}
	return s.dir.WriteFiles(map[string]string{
		"config/jvm.options":        strings.Join(jvm, "\n"),
		"config/log4j2.properties":  consoleLogging,
		"tmp/.keep":                 "",
		"config/" + s.name + ".yml": formatLines("%s: %q\n", settings),
	})
}

// ping succeeds once every primary shard is serving.
func (s *Search) ping(ctx context.Context) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL()+"/_cluster/health?wait_for_status=yellow&wait_for_no_initializing_shards=true&timeout=2s", nil)
	if err != nil {
		return err
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("cluster health: %s", resp.Status)
	}
	return nil
}

func formatLines(format string, settings map[string]string) string {
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		fmt.Fprintf(&lines, format, name, settings[name])
	}
	return lines.String()
}
