// Package mapping reads the file that says how a producer's events and a host's tables differ from the defaults.
package mapping

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/host"
)

// MaxBytes is the limit on the file's size.
const MaxBytes = 1 << 20

// File is a mapping. The zero File is the defaults. Its tables have no names, which are settings.
type File struct {
	Events                    events.Mapping
	Users, Clients, Documents host.Table
	CRM, Identity             host.Access
}

// Parse reads a file, and reports all that is wrong in it, each with its line.
func Parse(data []byte) (File, error) {
	var (
		file      File
		documents []yaml.Node
		p         parser
	)
	if len(data) > MaxBytes {
		return file, fmt.Errorf("the file has %d bytes; the limit is %d", len(data), MaxBytes)
	}
	if err := yaml.Load(data, &documents, yaml.WithAllDocuments()); err != nil {
		// The library's message can quote the file, which may be a secret that was named by mistake.
		if failure, ok := errors.AsType[*yaml.LoadError](err); ok && failure.Mark.Line > 0 {
			return file, fmt.Errorf("line %d: this is not YAML; indent with plain spaces, never tabs or no-break spaces, and quote SQL that starts with { or '", failure.Mark.Line)
		}
		return file, errors.New("the file is not YAML in UTF-8")
	}
	documents = slices.DeleteFunc(documents, func(d yaml.Node) bool { return len(d.Content) == 0 || isNull(d.Content[0]) })
	if len(documents) > 1 {
		return file, fmt.Errorf("line %d: a second YAML document starts; keep one", documents[1].Line)
	}
	if len(documents) == 1 {
		p.file(documents[0].Content[0], &file)
	}
	return file, errors.Join(p.problems...)
}

func (p *parser) file(root *yaml.Node, f *File) {
	p.keys(root, "the file", map[string]reader{
		"events": func(n *yaml.Node) { p.events(n, &f.Events) },
		"enums": func(n *yaml.Node) {
			p.keys(n, "enums", map[string]reader{
				"Status": func(n *yaml.Node) { f.Events.Statuses = p.statuses(n) },
				"Type":   func(n *yaml.Node) { f.Events.Types = p.enum(n, "enums.Type") },
			})
		},
		"users": func(n *yaml.Node) {
			p.keys(n, "users", map[string]reader{
				"columns": func(n *yaml.Node) { f.Users.Columns = p.columns(n, host.Users) },
				"session": func(n *yaml.Node) { f.Identity.Session = p.texts(n, "users.session") },
			})
		},
		"clients":   func(n *yaml.Node) { p.written(n, host.Clients, &f.Clients) },
		"documents": func(n *yaml.Node) { p.written(n, host.Documents, &f.Documents) },
		"session":   func(n *yaml.Node) { f.CRM.Session = p.texts(n, "session") },
		"trusted_policies": func(n *yaml.Node) {
			f.CRM.Trusted = p.list(n, "trusted_policies")
			f.Identity.Trusted = f.CRM.Trusted
		},
	})
}

func (p *parser) events(section *yaml.Node, m *events.Mapping) {
	p.keys(section, "events", map[string]reader{
		"upserted": func(n *yaml.Node) {
			if m.Upserted = p.list(n, "events.upserted"); m.Upserted != nil && len(m.Upserted) == 0 {
				p.fail(n, "events.upserted is empty, so no event would be applied")
			}
		},
		"ignored": func(n *yaml.Node) { m.Ignored = p.list(n, "events.ignored") },
		"untyped": func(n *yaml.Node) {
			if m.Untyped = strings.EqualFold(p.text(n, "events.untyped"), "upserted"); !m.Untyped {
				p.fail(n, "events.untyped can only be upserted")
			}
		},
		"optional": func(n *yaml.Node) {
			for _, name := range p.list(n, "events.optional") {
				f, ok := events.FieldNamed(name)
				if m.Optional |= f.Set(); !ok || !events.Content.Has(f) {
					p.fail(n, "events.optional has %q; it takes %s", name, events.Content)
				}
			}
		},
		"fields": func(n *yaml.Node) {
			m.Places = map[events.Field]events.Place{}
			fields := map[string]reader{}
			for f := range events.AllFields.All() {
				fields[f.String()] = func(n *yaml.Node) {
					place, err := events.ParsePlace(p.text(n, "events.fields."+f.String()))
					if m.Places[f] = place; err != nil && n.Kind == yaml.ScalarNode && !isNull(n) {
						p.fail(n, "%v", err)
					}
				}
			}
			p.keys(n, "events.fields", fields)
		},
	})
	for _, eventType := range m.Upserted {
		if slices.ContainsFunc(m.Ignored, func(ignored string) bool { return strings.EqualFold(ignored, eventType) }) {
			p.fail(section, "%s is both upserted and ignored", eventType)
		}
	}
}

func (p *parser) enum(section *yaml.Node, path string) map[string]string {
	names := map[string]string{}
	p.pairs(section, path, events.EnumKey, func(key, value *yaml.Node) {
		name := p.text(value, path+"."+key.Value)
		if names[key.Value] = name; name != "" && strings.Trim(name, "-0123456789") == "" {
			p.fail(value, "%s gives %s a number; write the producer's value first and its name second", path, key.Value)
		}
	})
	return names
}

// statuses refuses a misspelt Active, which would hide everyone from search.
func (p *parser) statuses(section *yaml.Node) map[string]string {
	names := p.enum(section, "enums.Status")
	p.pairs(section, "enums.Status", nil, func(_, value *yaml.Node) {
		if meant := misspeltStatus(value.Value); meant != "" {
			p.fail(value, "enums.Status has %q, which a search would not show; is %s meant?", value.Value, meant)
		}
	})
	return names
}

// misspeltStatus returns the status shown in search that name is one slip away from, or "".
func misspeltStatus(name string) string {
	name = strings.ToLower(strings.TrimSpace(name))
	for _, status := range [...]string{events.StatusActive, events.StatusInvited} {
		a, b := []rune(name), []rune(strings.ToLower(status))
		for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
			a, b = a[1:], b[1:]
		}
		for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
			a, b = a[:len(a)-1], b[:len(b)-1]
		}
		swapped := len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
		if swapped || max(len(a), len(b)) == 1 {
			return status
		}
	}
	return ""
}

func (p *parser) written(section *yaml.Node, role *host.Role, t *host.Table) {
	p.keys(section, role.Section, map[string]reader{
		"columns": func(n *yaml.Node) { t.Columns = p.columns(n, role) },
		"also":    func(n *yaml.Node) { t.Also = p.texts(n, role.Section+".also") },
	})
}

// NoColumn stands for a column that the table does not have.
const NoColumn = "none"

func (p *parser) columns(section *yaml.Node, role *host.Role) map[string]string {
	path, columns, readers := role.Section+".columns", map[string]string{}, map[string]reader{}
	for _, ours := range role.Columns {
		readers[ours] = func(n *yaml.Node) {
			if columns[ours] = p.text(n, path+"."+ours); !strings.EqualFold(columns[ours], NoColumn) {
				return
			}
			if columns[ours] = ""; !slices.Contains(role.Optional, ours) {
				p.fail(n, "usersync cannot do without %s; only %s may be %s", ours, strings.Join(role.Optional, ", "), NoColumn)
			}
		}
	}
	p.keys(section, path, readers)
	return columns
}
