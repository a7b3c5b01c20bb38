package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"

	"dynring/cmd/internal/textfile"
)

func readSettingsFile(v *viper.Viper, path string) error {
	format := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
	if !slices.Contains([]string{"yaml", "yml", "toml", "json"}, format) {
		return fmt.Errorf("%s: the name of a settings file must end in .yaml, .toml or .json", path)
	}
	text, err := textfile.Read(path)
	if err != nil {
		return err
	}
	v.SetConfigType(format)
	if err := v.ReadConfig(bytes.NewReader(text)); err != nil {
		return fmt.Errorf("%s: %w", path, errors.Unwrap(err)) // viper's wrapping says nothing
	}
	return nil
}

// strictDecoders checks a file's keys before viper folds their case, which hides repeats.
type strictDecoders struct{ flags *pflag.FlagSet }

type decoderFunc func(text []byte, values map[string]any) error

func (d decoderFunc) Decode(text []byte, values map[string]any) error { return d(text, values) }

func (s strictDecoders) Decoder(format string) (viper.Decoder, error) {
	decoder, err := viper.NewCodecRegistry().Decoder(format)
	if format == "yaml" || format == "yml" {
		decoder = decoderFunc(decodeYAML)
	}
	return decoderFunc(func(text []byte, values map[string]any) error {
		if err := decoder.Decode(text, values); err != nil {
			return withLine(err, text)
		}
		return s.checkKeys(slices.Sorted(maps.Keys(values)))
	}), err
}

// withLine adds the position that the JSON and TOML parsers leave out of their messages.
func withLine(err error, text []byte) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: %w", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
	}
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		return fmt.Errorf("line %d: %w", line, err)
	}
	return err
}

func (s strictDecoders) checkKeys(keys []string) error {
	var faults []error
	seen := map[string]string{}
	for _, key := range keys {
		name := strings.ToLower(key)
		switch {
		case name == "config":
			faults = append(faults, errors.New("one settings file cannot name another"))
		case s.flags.Lookup(name) == nil:
			faults = append(faults, fmt.Errorf("unknown key %q; %s", key, s.hint(name)))
		case seen[name] != "":
			faults = append(faults, fmt.Errorf("%q and %q are the same key; keep one", seen[name], key))
		}
		seen[name] = key
	}
	return errors.Join(faults...)
}

func (s strictDecoders) hint(unknown string) string {
	bare := strings.NewReplacer("-", "", "_", "", " ", "").Replace
	hint := "keys are named as the flags of dynd --help, with no nesting"
	s.flags.VisitAll(func(f *pflag.Flag) {
		if name := bare(f.Name); name == bare(unknown) || name == bare(unknown)+"file" {
			hint = fmt.Sprintf("did you mean %q?", f.Name)
		}
	})
	return hint
}

// decodeYAML keeps scalars as they were typed: a node named 010 is not the number 8.
func decodeYAML(text []byte, values map[string]any) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document map[string]yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if len(values) > 0 && len(document) > 0 {
			return errors.New("holds more than one YAML document; remove the --- between them")
		}
		for key, n := range document {
			var value any
			if n.Kind == yaml.ScalarNode && n.Tag != "!!null" {
				value = n.Value
			} else if err := n.Decode(&value); err != nil {
				return err
			}
			values[key] = value
		}
	}
}
