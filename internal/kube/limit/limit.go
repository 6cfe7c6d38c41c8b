// Package limit refuses small inputs that would take a decoder very long or very much memory.
// Its bounds lie well above anything that an API server stores. docs/inputs.md states them.
package limit

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	kyaml "sigs.k8s.io/yaml"
)

const (
	// ObjectSize is the most that one object or line may take. The API server's own limit is 3 MiB.
	ObjectSize = 64 << 20
	// ObjectValues is how many values one object may have. Each becomes hundreds of bytes once it is decoded.
	ObjectValues = 500_000
)

var (
	errValues  = fmt.Errorf("an object has more than %d values or lines", ObjectValues)
	errAliases = fmt.Errorf("its YAML aliases expand to more than %d values or %d MiB", ObjectValues, ObjectSize>>20)
)

// Exceeded is true of an error that one of these limits has caused.
func Exceeded(err error) bool {
	return errors.Is(err, errValues) || errors.Is(err, errAliases) || errors.Is(err, errNumber)
}

// Values fails for the JSON or YAML of an object that has too many. It counts their separators, those in strings too.
func Values(text []byte) error {
	if len(text) > ObjectValues && bytes.Count(text, []byte(","))+bytes.Count(text, []byte("\n")) > ObjectValues {
		return errValues
	}
	return nil
}

var anchor = regexp.MustCompile(`(?:^|[\s\[{,:?])&[\w-]`)

// YAML is Values for a text in which aliases may stand for many more.
func YAML(text []byte) error {
	if err := Values(text); err != nil {
		return err
	}
	if hasAliases := bytes.IndexByte(text, '&') >= 0 && bytes.IndexByte(text, '*') >= 0 && anchor.Match(text); !hasAliases {
		return nil
	}
	// What does not parse is left to the caller's decoder, which reports the fault.
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if decoder.Decode(&document) != nil {
			return nil
		}
		if !(&expansion{}).fits(&document, 0) {
			return errAliases
		}
	}
}

// YAMLToJSON converts a document that is within the limits.
func YAMLToJSON(text []byte) ([]byte, error) {
	if err := YAML(text); err != nil {
		return nil, err
	}
	converted, err := kyaml.YAMLToJSON(text)
	if err != nil {
		return nil, fmt.Errorf("it is not valid YAML: %s", strings.TrimPrefix(Fault(err), "yaml: "))
	}
	return converted, nil
}

var unknownAnchor = regexp.MustCompile(`(?s)unknown anchor '.*' referenced`)

// Fault describes a YAML parser's error. What that takes for an alias may be a password, and is left out.
func Fault(err error) string {
	return unknownAnchor.ReplaceAllString(err.Error(), "a value begins with * but names no anchor, and may need quotes")
}

// expansion counts what a document comes to with its aliases written out.
type expansion struct{ values, size int }

// deepest is the YAML parser's own limit, which only an anchor that contains itself gets past.
const deepest = 10_000

func (e *expansion) fits(node *yaml.Node, depth int) bool {
	if node.Alias != nil {
		node = node.Alias
	}
	// A mapping's keys are nodes too.
	e.values++
	e.size += len(node.Value)
	if e.values > 2*ObjectValues || e.size > ObjectSize || depth > deepest {
		return false
	}
	for _, child := range node.Content {
		if !e.fits(child, depth+1) {
			return false
		}
	}
	return true
}
