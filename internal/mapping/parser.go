package mapping

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// parser walks the YAML nodes itself, so that each problem has its line and is told in the file's own words.
type parser struct{ problems []error }

type reader func(*yaml.Node)

func (p *parser) fail(at *yaml.Node, format string, args ...any) {
	problem := fmt.Errorf("line %d: %s", at.Line, fmt.Sprintf(format, args...))
	if !slices.ContainsFunc(p.problems, func(known error) bool { return known.Error() == problem.Error() }) {
		p.problems = append(p.problems, problem)
	}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func resolved(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// pairs calls each for every entry of a section, which may be empty. Keys that spell gives alike are repeats.
func (p *parser) pairs(section *yaml.Node, path string, spell func(string) string, each func(key, value *yaml.Node)) {
	if isNull(section) {
		return
	}
	if section.Kind != yaml.MappingNode {
		p.fail(section, "%s must be lines of `key: value`", path)
		return
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(section.Content, 2) {
		key, value := resolved(pair[0]), resolved(pair[1])
		spelled := key.Value
		if spell != nil {
			spelled = spell(spelled)
		}
		switch line, repeated := seen[spelled]; {
		case key.Kind != yaml.ScalarNode:
			p.fail(key, "a key of %s is not text", path)
		case repeated:
			p.fail(key, "%s has %s already, on line %d", path, key.Value, line)
		default:
			seen[spelled] = key.Line
			each(key, value)
		}
	}
}

var separators = strings.NewReplacer("_", "", "-", "")

func fold(key string) string { return strings.ToLower(separators.Replace(strings.TrimSpace(key))) }

// keys reads a section that takes only the given keys, in any letter case.
func (p *parser) keys(section *yaml.Node, path string, readers map[string]reader) {
	known := slices.Sorted(maps.Keys(readers))
	p.pairs(section, path, fold, func(key, value *yaml.Node) {
		if i := slices.IndexFunc(known, func(k string) bool { return fold(k) == fold(key.Value) }); i >= 0 {
			readers[known[i]](value)
		} else {
			p.fail(key, "unknown key %.60q; %s takes %s", key.Value, path, strings.Join(known, ", "))
		}
	})
}

// text reads a value as it is written, so that 007 and no stay what they are.
func (p *parser) text(n *yaml.Node, path string) string {
	text := strings.TrimSpace(n.Value)
	switch {
	case n.Kind != yaml.ScalarNode:
		p.fail(n, "%s must be text; quote a value that starts with { or [, or has `: ` in it", path)
	case isNull(n) || text == "":
		p.fail(n, "%s has no value", path)
	case strings.HasPrefix(text, "<") && strings.HasSuffix(text, ">"):
		p.fail(n, "%s is still %s: fill it in", path, text)
	case strings.ContainsRune(text, 0):
		p.fail(n, "%s holds a NUL", path)
	default:
		return text
	}
	return ""
}

func (p *parser) texts(section *yaml.Node, path string) map[string]string {
	texts := map[string]string{}
	p.pairs(section, path, strings.ToLower, func(key, value *yaml.Node) { texts[key.Value] = p.text(value, path+"."+key.Value) })
	return texts
}

// list reads a list, or one value alone. It returns nil for a key with nothing after it.
func (p *parser) list(n *yaml.Node, path string) []string {
	switch {
	case isNull(n):
		return nil
	case n.Kind != yaml.SequenceNode:
		return []string{p.text(n, path)}
	}
	texts := []string{}
	for _, item := range n.Content {
		texts = append(texts, p.text(resolved(item), path))
	}
	return texts
}
