package observe

import (
	"io/fs"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/usersync/usersync/e2e/rig"
)

// manifest has the fields that the tests read, of every kind.
type manifest struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		PodManagementPolicy  string `yaml:"podManagementPolicy"`
		VolumeClaimTemplates []struct {
			Metadata struct{ Name string }
		} `yaml:"volumeClaimTemplates"`
		Template    *pod
		JobTemplate struct{ Spec struct{ Template *pod } } `yaml:"jobTemplate"`
		Selector    map[string]yaml.Node
		Ports       []struct {
			Target string `yaml:"targetPort"`
		}
	}
}

type pod struct {
	Metadata struct{ Labels map[string]string }
	Spec     struct {
		Security struct {
			NonRoot bool `yaml:"runAsNonRoot"`
		} `yaml:"securityContext"`
		Volumes    []named
		Containers []container
	}
}

type named struct{ Name string }

type container struct {
	Image   string
	Args    []string
	Ports   []named
	EnvFrom []struct {
		ConfigMap named `yaml:"configMapRef"`
	} `yaml:"envFrom"`
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Liveness  yaml.Node `yaml:"livenessProbe"`
	Readiness yaml.Node `yaml:"readinessProbe"`
	Security  struct {
		ReadOnly bool `yaml:"readOnlyRootFilesystem"`
	} `yaml:"securityContext"`
}

// kustomize returns the manifests by kind, with a CronJob's pod moved up to where the others have theirs.
func kustomize(t *testing.T) (byKind map[string][]manifest, workloads []manifest) {
	t.Helper()
	byKind = map[string][]manifest{}
	for document := range strings.SplitSeq(output(t, tool(t, "kubernetes-client", "kubectl", "kustomize", root+"deploy/kubernetes")), "\n---\n") {
		var m manifest
		require.NoError(t, yaml.Unmarshal([]byte(document), &m))
		if m.Kind == "CronJob" {
			m.Spec.Template = m.Spec.JobTemplate.Spec.Template
		}
		if byKind[m.Kind] = append(byKind[m.Kind], m); m.Spec.Template != nil {
			require.Len(t, m.Spec.Template.Spec.Containers, 1)
			workloads = append(workloads, m)
		}
	}
	require.Len(t, workloads, 5)
	return byKind, workloads
}

func TestEveryPodIsUnprivilegedAndHasItsSettingsAndVolumes(t *testing.T) {
	t.Parallel()
	byKind, workloads := kustomize(t)
	settings := byKind["ConfigMap"][0]
	for _, m := range workloads {
		name, spec := m.Metadata.Name, m.Spec.Template.Spec
		c := spec.Containers[0]
		assert.True(t, spec.Security.NonRoot && c.Security.ReadOnly, name)
		assert.Contains(t, c.Image, "/usersync:", name)
		require.Len(t, c.EnvFrom, 1, name)
		assert.Equal(t, settings.Metadata.Name, c.EnvFrom[0].ConfigMap.Name, name)

		mounted := map[string]named{}
		for _, mount := range c.Mounts {
			mounted[mount.Path] = named{mount.Name}
		}
		for variable, path := range settings.Data {
			if strings.HasSuffix(variable, "_FILE") {
				assert.Contains(t, spec.Volumes, mounted[filepath.Dir(path)], "%s in %s", variable, name)
			}
		}
		if m.Kind == "StatefulSet" {
			assert.Equal(t, "Parallel", m.Spec.PodManagementPolicy, name)
			assert.False(t, c.Liveness.IsZero() || c.Readiness.IsZero(), "%s lacks a probe", name)
			require.Len(t, m.Spec.VolumeClaimTemplates, 1, name)
			assert.Equal(t, m.Spec.VolumeClaimTemplates[0].Metadata.Name, mounted[settings.Data["USERSYNC_STATE_DIR"]].Name, name)
		}
	}
}

func TestEachServiceReachesOneWorkloadAndTheAPIOnlyTheSearchProcessor(t *testing.T) {
	t.Parallel()
	byKind, workloads := kustomize(t)
	commands := map[string]string{}
	for _, service := range byKind["Service"] {
		selected := slices.DeleteFunc(slices.Clone(workloads), func(m manifest) bool {
			for label, value := range service.Spec.Selector {
				if m.Spec.Template.Metadata.Labels[label] != value.Value {
					return true
				}
			}
			return false
		})
		require.Len(t, selected, 1, service.Metadata.Name)
		c := selected[0].Spec.Template.Spec.Containers[0]
		assert.Contains(t, c.Ports, named{service.Spec.Ports[0].Target}, service.Metadata.Name)
		commands[service.Metadata.Name] = strings.Join(c.Args, " ")
	}
	assert.Equal(t, "run --only search", commands["usersync-api"])
}

func TestDeploymentFilesUseOnlyCommandsFlagsAndVariablesThatExist(t *testing.T) {
	t.Parallel()
	var compose struct {
		Services map[string]struct{ Command []string }
	}
	text := readFile(t, root+"compose.yaml")
	require.NoError(t, yaml.Unmarshal([]byte(text), &compose))
	require.NoError(t, filepath.WalkDir(root+"deploy", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			text += readFile(t, path)
		}
		return err
	}))

	commands := [][]string{compose.Services["usersync"].Command, compose.Services["migrate"].Command}
	_, workloads := kustomize(t)
	for _, m := range workloads {
		commands = append(commands, m.Spec.Template.Spec.Containers[0].Args)
	}
	for _, remedy := range regexp.MustCompile("`usersync ([^`]+)`").FindAllStringSubmatch(text, -1) {
		commands = append(commands, strings.Fields(remedy[1]))
	}

	var helps string
	for _, args := range commands {
		require.NotEmpty(t, args)
		// The parser refuses an unknown command or flag before it prints the help.
		help := output(t, exec.Command(rig.Binary(t), append(args, "--help")...))
		assert.Contains(t, help, "Usage: usersync "+args[0])
		helps += help
	}
	variable := regexp.MustCompile(`USERSYNC_[A-Z_]+`)
	assert.Subset(t, variable.FindAllString(helps, -1), variable.FindAllString(text, -1))
}
