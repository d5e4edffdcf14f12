package stack

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const debeziumVersion = "3.7.1.Final"

// Connect is a standalone Kafka Connect worker that has Debezium's PostgreSQL connector.
type Connect struct{ server }

// StartConnect starts a worker with connectors, each given by its properties, and waits until their tasks run.
// Its converter is JsonConverter with that class's own defaults.
func StartConnect(ctx context.Context, brokers []string, connectors map[string]map[string]string) (*Connect, error) {
	jdk, err := javaHome(ctx)
	if err != nil {
		return nil, err
	}
	pom := pomFor(
		"org.apache.kafka:connect-runtime:"+kafkaVersion,
		"org.apache.kafka:connect-json:"+kafkaVersion,
		"io.debezium:debezium-connector-postgres:"+debeziumVersion,
		"org.apache.logging.log4j:log4j-slf4j-impl:2.26.1",
	)
	dir, err := cached(ctx, "debezium="+debeziumVersion, pom, func(dir string) error {
		return maven(ctx, dir, pom, "copy-dependencies", "-DoutputDirectory=libs")
	})
	if err != nil {
		return nil, err
	}

	c := &Connect{server{name: "connect", stop: syscall.SIGTERM, crash: syscall.SIGKILL}}
	names := slices.Sorted(maps.Keys(connectors))
	c.ready = func(ctx context.Context) error { return c.tasksRun(ctx, len(names)) }
	err = c.open(func() error {
		const converter = "org.apache.kafka.connect.json.JsonConverter"
		files := map[string]string{"worker.properties": formatLines("%s=%s\n", map[string]string{
			"bootstrap.servers": strings.Join(brokers, ","), "listeners": "http://" + c.addr,
			"key.converter": converter, "value.converter": converter,
			"offset.storage.file.filename": c.dir.Join("offsets"), "plugin.discovery": "service_load",
		})}
		args := []string{
			"-Xmx1g", quickStartJIT, noPerfData, "-Djava.io.tmpdir=" + c.dir.Path, "-Dlog4j2.level=WARN",
			"-cp", filepath.Join(dir, "libs", "*"), "org.apache.kafka.connect.cli.ConnectStandalone", "worker.properties",
		}
		for _, name := range names {
			files[name+".properties"] = "name=" + name + "\n" + formatLines("%s=%s\n", connectors[name])
			args = append(args, name+".properties")
		}
		c.command = func(ctx context.Context) *exec.Cmd {
			return c.dir.Command(ctx, filepath.Join(jdk, "bin", "java"), args...)
		}
		if err := c.dir.WriteFiles(files); err != nil {
			return err
		}
		return c.Start(ctx)
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Connect) tasksRun(ctx context.Context, connectors int) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.addr+"/connectors?expand=status", nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	states, err := io.ReadAll(response.Body)
	// A connector and its one task each have a state.
	if err == nil && strings.Count(string(states), `"RUNNING"`) < 2*connectors {
		err = fmt.Errorf("not every task runs: %s", tail(states))
	}
	return err
}
