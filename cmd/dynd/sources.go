package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"
)

const variablePrefix = "DYNRING_"

func variableFor(flag string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// readSources sets each flag that the command line left alone from its variable or, failing
// that, the file. viper's Unmarshal is no help here: it takes 2.9 for 2, true for 1, and a
// timeout of 5 for five nanoseconds.
func (s *settings) readSources() error {
	v := viper.NewWithOptions(viper.WithDecoderRegistry(strictDecoders{s.flags}))
	if s.file = cmp.Or(s.file, os.Getenv(variableFor("config"))); s.file != "" {
		if err := readSettingsFile(v, s.file); err != nil {
			return err
		}
	}
	var faults []error
	s.flags.VisitAll(func(f *pflag.Flag) {
		variable := variableFor(f.Name)
		v.MustBindEnv(f.Name, variable)
		if f.Changed || f.Name == "config" || !v.IsSet(f.Name) {
			return
		}
		source := s.file + ": " + f.Name
		if os.Getenv(variable) != "" {
			source = variable
		}
		if err := assign(f.Value, v.Get(f.Name)); err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", source, err))
		}
	})
	return errors.Join(faults...)
}

// assign parses a value from a variable or the file as if it stood on the command line.
func assign(target pflag.Value, value any) error {
	list, isList := value.([]any)
	if _, takesList := target.(pflag.SliceValue); isList && takesList {
		for _, item := range list {
			if err := assign(target, item); err != nil {
				return err
			}
		}
		return nil
	}
	var text string
	switch value := value.(type) {
	case string:
		text = strings.TrimSpace(value)
	case float64:
		text = strconv.FormatFloat(value, 'f', -1, 64)
	case bool, int, int64:
		text = fmt.Sprint(value)
	default:
		return fmt.Errorf("want one plain value, not %v", value)
	}
	if _, isText := value.(string); !isText && strings.HasPrefix(target.Type(), "string") {
		return fmt.Errorf("want text: put %s in quotes", text) // 1.10 has lost its 0 by now
	}
	if strings.ContainsAny(text, "\r\n") {
		return fmt.Errorf("%q: want one line", text)
	}
	if err := target.Set(text); err != nil {
		if target.Type() == "bool" {
			err = errors.New("want true or false")
		}
		return fmt.Errorf("%q: %w", text, err)
	}
	return nil
}

// unknownVariables names the DYNRING_ variables that set nothing. They only earn a warning,
// because Kubernetes adds some of its own for a service called dynring.
func (s *settings) unknownVariables() (names []string) {
	known := []string{secretVariable, secondSecretVariable, passwordVariable}
	// These are dynctl's. On a node without a password, one of its last two may have been meant to set it.
	known = append(known, variableFor("addr"), variableFor("user"), variableFor("ca"), variableFor("timeout"))
	if s.node.AdminPassword != "" {
		known = append(known, variableFor("password"), variableFor("password-file"))
	}
	s.flags.VisitAll(func(f *pflag.Flag) { known = append(known, variableFor(f.Name)) })
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(strings.ToUpper(name), variablePrefix) && !slices.Contains(known, name) {
			names = append(names, name)
		}
	}
	return names
}
