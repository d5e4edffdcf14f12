package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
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
	data, readable := p.file(setting+"_FILE", file)
	value = strings.TrimSpace(strings.TrimPrefix(string(data), "\uFEFF"))
	if readable && value == "" {
		// To go on would leave a guard open, or fall back on a default server.
		p.add(setting+"_FILE", "names an empty file: write the value into it")
	}
	return value
}

// file reads the file that a setting names. It does not quote the path, which
// is the secret itself where a setting was mistaken for its twin.
func (p *problems) file(setting, path string) (data []byte, readable bool) {
	data, err := os.ReadFile(path)
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		p.add(setting, "must be the path of a readable file: %v", failed.Err)
	}
	return data, err == nil
}

// tls returns a client configuration that trusts the system's roots, or only those in caFile.
func (p *problems) tls(caSetting, caFile string) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile != "" {
		config.RootCAs = x509.NewCertPool()
		if pem, readable := p.file(caSetting, caFile); readable && !config.RootCAs.AppendCertsFromPEM(pem) {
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
		// kong's own error quotes a value that starts with a hyphen, as a password may.
		kong.TypeMapper(reflect.TypeFor[string](), kong.MapperFunc(func(ctx *kong.DecodeContext, target reflect.Value) error {
			var text string
			if ctx.Scan.PopValueInto("string", &text) != nil {
				return fmt.Errorf("needs a value; write one that starts with a hyphen as --%s=VALUE", ctx.Value.Name)
			}
			target.SetString(text)
			return nil
		})),
		kong.KindMapper(reflect.Int, lenient("a whole number", func(s string) (int64, error) { return strconv.ParseInt(s, 10, 0) })),
		kong.TypeMapper(reflect.TypeFor[time.Duration](), lenient("a duration such as 30s or 2h", func(s string) (int64, error) {
			d, err := time.ParseDuration(s)
			return int64(d), err
		})),
	}
}
