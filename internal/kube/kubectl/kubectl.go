// Package kubectl writes commands that run as they stand in a POSIX shell,
// whatever the names in them contain.
package kubectl

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/whystuck/whystuck/internal/api/finding"
)

// Writer writes commands for one cluster.
type Writer struct {
	// Flags select the cluster and the user, as the user gave them: "--context", "prod".
	Flags []string
}

// Command writes a kubectl command. An empty namespace adds no -n. Names must not
// come first in args: On joins a name to its type, so that it cannot pass for a flag.
func (w Writer) Command(namespace string, args ...string) string {
	words := append([]string{"kubectl"}, w.Flags...)
	if namespace != "" && namespace != finding.UnknownNamespace {
		words = append(words, "-n", namespace)
	}
	words = append(words, args...)
	for i, word := range words {
		words[i] = Quote(word)
	}
	return strings.Join(words, " ")
}

// On writes a command about one object: "kubectl -n shop describe pod/web-1".
// The verb may be several words. The result is empty if the object has no name that a cluster would accept.
func (w Writer) On(verb string, object finding.Ref, args ...string) string {
	if !isAddressable(object) {
		return ""
	}
	words := append(strings.Fields(verb), strings.ToLower(object.Kind)+"/"+object.Name)
	// Alone among the verbs, taint does not take TYPE/NAME.
	if verb == "taint" && object.Name[0] != '-' {
		words = []string{verb, "node", object.Name}
	}
	return w.Command(object.Namespace, append(words, args...)...)
}

// isAddressable is false of a stand-in, such as "web-(new)", and of what is not an object in a cluster.
func isAddressable(object finding.Ref) bool {
	if object.Name == "" || strings.ContainsAny(object.Name, "() ") {
		return false
	}
	return !slices.Contains([]string{finding.UnknownKind, "Release", "Manifest"}, object.Kind)
}

// shellSafe are the characters that need no quoting.
const shellSafe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:=,@+"

// Quote makes one shell word of any text.
func Quote(word string) string {
	if word != "" && strings.Trim(word, shellSafe) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Create writes a command that creates an object with no more than a name.
func (w Writer) Create(kind, namespace, name string, args ...string) string {
	if name == "" || strings.HasPrefix(name, "-") {
		return ""
	}
	return w.Command(namespace, append([]string{"create", kind, name}, args...)...)
}

// Nest wraps a value in one object for each key of the path: {"spec":{"hard":value}}.
func Nest[T any](value T, path ...string) json.RawMessage {
	encoded := JSON(value)
	for _, key := range slices.Backward(path) {
		encoded = "{" + JSON(key) + ":" + encoded + "}"
	}
	return json.RawMessage(encoded)
}

// JSON writes the body of a patch.
func JSON[T any](value T) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err) // API types always encode.
	}
	return string(encoded)
}
