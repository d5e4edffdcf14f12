package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"
)

const envPrefix = "USERSYNC_"

// problems gathers what is wrong with the settings, so that one run reports all of it.
// Settings are named as in the environment, without the prefix.
type problems struct {
	list []string
}

func (p *problems) Error() string { return "wrong settings:\n  - " + strings.Join(p.list, "\n  - ") }

// err returns p if it holds a problem.
func (p *problems) err() error {
	if len(p.list) == 0 {
		return nil
	}
	return p
}

func (p *problems) add(setting, format string, args ...any) {
	flag := strings.ToLower(strings.ReplaceAll(setting, "_", "-"))
	p.addLine(fmt.Sprintf("%s%s (--%s) ", envPrefix, setting, flag) + fmt.Sprintf(format, args...))
}

func (p *problems) addLine(line string) {
	if !slices.Contains(p.list, line) {
		p.list = append(p.list, line)
	}
}

func (p *problems) missing(setting, what string) { p.add(setting, "is not set: give %s", what) }

func (p *problems) oneOf(setting, value string, allowed ...string) {
	if value != "" && !slices.Contains(allowed, value) {
		p.add(setting, "is %q: use %s", value, strings.Join(allowed, " or "))
	}
}

func positive[T int | time.Duration](p *problems, setting string, value T) {
	if value <= 0 {
		p.add(setting, "is %v: it must be above zero", value)
	}
}

// secret returns a setting's value, or the contents of the file that its _FILE twin names.
func (p *problems) secret(setting, value, file string) string {
	if file == "" {
		return value
	}
	if value != "" {
		p.add(setting, "and %s%s_FILE are both set: keep one", envPrefix, setting)
	}
	data, err := os.ReadFile(file)
	if err != nil {
		p.add(setting+"_FILE", "cannot be read: %v", err)
	}
	return strings.TrimSpace(strings.TrimPrefix(string(data), "\uFEFF"))
}

// tls returns a client configuration that trusts the system's roots, or only those in caFile.
func (p *problems) tls(caSetting, caFile string) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile != "" {
		config.RootCAs = x509.NewCertPool()
		if pem, err := os.ReadFile(caFile); err != nil {
			p.add(caSetting, "cannot be read: %v", err)
		} else if !config.RootCAs.AppendCertsFromPEM(pem) {
			p.add(caSetting, "holds no certificate: give a PEM file")
		}
	}
	return config
}

// mappers make kong note a value that does not parse and go on, where it would stop at the first.
func (p *problems) mappers() []kong.Option {
	lenient := func(hint string, parse func(string) (int64, error)) kong.MapperFunc {
		return func(ctx *kong.DecodeContext, target reflect.Value) error {
			var text string
			if err := ctx.Scan.PopValueInto("value", &text); err != nil {
				return err
			}
			n, err := parse(strings.TrimSpace(text))
			if err != nil {
				name := "--" + ctx.Value.Name
				if envs := ctx.Value.Tag.Envs; len(envs) > 0 {
					name = fmt.Sprintf("%s (%s)", envs[0], name)
				}
				p.addLine(fmt.Sprintf("%s is %q: give %s", name, text, hint))
				n, _ = parse(ctx.Value.Default)
			}
			target.SetInt(n)
			return nil
		}
	}
	return []kong.Option{
		kong.KindMapper(reflect.Int, lenient("a whole number", func(s string) (int64, error) { return strconv.ParseInt(s, 10, 0) })),
		kong.TypeMapper(reflect.TypeFor[time.Duration](), lenient("a duration such as 30s or 2h", func(s string) (int64, error) {
			d, err := time.ParseDuration(s)
			return int64(d), err
		})),
	}
}
