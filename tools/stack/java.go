package stack

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	quickStartJIT = "-XX:TieredStopAtLevel=1"
	// A killed JVM would leave its counters file in /tmp.
	noPerfData = "-XX:-UsePerfData"
)

// javaHome returns a cached JDK. The machine's own may be too old, or closed to nobody.
func javaHome(ctx context.Context) (string, error) {
	prefix, err := Install(ctx, "openjdk=25")
	return filepath.Join(prefix, "lib", "jvm"), err
}

// maven runs a goal of Maven's dependency plugin on a project file, in dir.
// The mvn on PATH keeps its own Java, which trusts the machine's certificates.
// Without one, Maven comes from conda-forge.
func maven(ctx context.Context, dir, pom, goal string, args ...string) error {
	env := os.Environ()
	// Java takes the home directory from the password file, where a container's user may have none.
	if home := os.Getenv("HOME"); home != "" && !strings.Contains(home, " ") {
		env = append(env, "MAVEN_OPTS=-Duser.home="+home+" "+os.Getenv("MAVEN_OPTS"))
	}
	mvn, err := exec.LookPath("mvn")
	if err != nil {
		prefix, err := Install(ctx, "maven")
		if err != nil {
			return fmt.Errorf("mvn is not on PATH: %w", err)
		}
		mvn = filepath.Join(prefix, "bin", "mvn")
		env = append(env, "JAVA_HOME="+filepath.Join(prefix, "lib", "jvm"))
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "pom.xml"), []byte(pom), 0o644); err != nil {
		return err
	}
	const plugin = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"
	cmd := exec.CommandContext(ctx, mvn, append([]string{"--batch-mode", "--quiet", plugin + ":" + goal}, args...)...)
	cmd.Dir = dir
	cmd.Env = env
	return run(cmd)
}

// pomFor returns a project file that depends on group:artifact:version coordinates.
func pomFor(coordinates ...string) string {
	var pom strings.Builder
	pom.WriteString("<project><modelVersion>4.0.0</modelVersion>" +
		"<groupId>usersync</groupId><artifactId>stack</artifactId><version>1</version><dependencies>\n")
	for _, coordinate := range coordinates {
		part := strings.Split(coordinate, ":")
		fmt.Fprintf(&pom, "<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>\n",
			part[0], part[1], part[2])
	}
	return pom.String() + "</dependencies></project>\n"
}
