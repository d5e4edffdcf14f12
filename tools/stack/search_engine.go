package stack

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// Engine names a search engine.
type Engine string

const (
	// OpenSearch is OpenSearch 3.5 from conda-forge. It is the default.
	OpenSearch Engine = "opensearch"
	// Elasticsearch is Elastic's integration-test distribution of 8.19, from
	// Maven Central. It lacks the analysis-common module: it has no character
	// filters, n-grams or stemmers, and refuses an index that names one.
	Elasticsearch Engine = "elasticsearch"
)

// distribution is all that differs between the engines, which share their layout.
type distribution struct {
	home, jdk string
	envPrefix string
	settings  map[string]string
}

func (e Engine) install(ctx context.Context) (distribution, error) {
	switch e {
	case OpenSearch:
		return installOpenSearch(ctx)
	case Elasticsearch:
		return installElasticsearch(ctx)
	}
	return distribution{}, fmt.Errorf("unknown search engine %q: choose %s or %s", e, OpenSearch, Elasticsearch)
}

func installOpenSearch(ctx context.Context) (distribution, error) {
	const spec, home = "opensearch=3.5.0", "libexec/opensearch"
	prefix, err := cached(ctx, spec, "plugins", func(prefix string) error {
		if err := condaCreate(ctx, prefix, spec); err != nil {
			return err
		}
		// The node wants this directory, and may not be allowed to create it.
		return os.MkdirAll(filepath.Join(prefix, home, "plugins"), 0o755)
	})
	return distribution{home: filepath.Join(prefix, home), jdk: filepath.Join(prefix, "lib", "jvm"), envPrefix: "OPENSEARCH_"}, err
}

func installElasticsearch(ctx context.Context) (distribution, error) {
	const version = "8.19.21"
	const artifact = "org.elasticsearch.distribution.integ-test-zip:elasticsearch:" + version + ":zip"
	jdk, err := javaHome(ctx)
	if err != nil {
		return distribution{}, err
	}
	dir, err := cached(ctx, "elasticsearch="+version, artifact, func(dir string) error {
		return maven(ctx, dir, pomFor(), "unpack", "-Dartifact="+artifact, "-DoutputDirectory=.")
	})
	return distribution{
		home:      filepath.Join(dir, "elasticsearch-"+version),
		jdk:       jdk,
		envPrefix: "ES_",
		settings:  map[string]string{"xpack.security.enabled": "false"},
	}, err
}
