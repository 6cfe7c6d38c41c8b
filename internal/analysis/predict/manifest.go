package predict

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
)

// Manifest is one object that is about to be applied, or a document that should have been one.
type Manifest struct {
	Document
	metav1.TypeMeta
	Ref      finding.Ref
	Location finding.Location
	// Typed is the object as written, with its secret values. It is nil for a custom resource, and if it cannot be decoded.
	Typed runtime.Object
	// Object is the object as the rules read it. It is nil for a kind that no rule reads.
	Object kube.Object
	// Problems are those that the reader found.
	Problems []Problem
	// Invalid is true if no cluster would accept it.
	Invalid bool
	// Unreadable is true if the document has no recognizable object.
	Unreadable bool
	// RemovedIn is the minor release of Kubernetes that stopped serving its API version, or zero.
	RemovedIn int
	// Successor is the apiVersion that is served in its place, if that is known.
	Successor string
}

// Document gives access to a manifest as it was written.
type Document interface {
	// Text returns the scalar at a path of keys, or "".
	Text(path ...string) string
	// LineOf returns the line of a field such as spec.ports[0].port.
	LineOf(field string) int
	// At returns the location of a line, or of the document if that is zero.
	At(line int) finding.Location
	// Hook returns when Helm or Argo CD runs it as a hook, or "".
	Hook() string
}

// Problem is one reason why the API server would reject a manifest.
type Problem struct {
	Line int
	// Text says what is wrong, Because what probably led to it, and Remedy what to do. Each is a clause.
	Text, Because, Remedy string
	// Otherwise is a riskier alternative, if it has a summary.
	Otherwise finding.Fix
}

// IsApplied is false for a hook that is not part of an installation or an upgrade, such as a chart's test.
func (m *Manifest) IsApplied() bool {
	hook := m.Hook()
	return hook == "" || strings.Contains(hook, "install") || strings.Contains(hook, "upgrade") || strings.HasSuffix(hook, "Sync")
}

// isEarlyHook is true for a hook that must finish before the ordinary objects are applied.
func (m *Manifest) isEarlyHook() bool {
	hook := m.Hook()
	return strings.Contains(hook, "pre-install") || strings.Contains(hook, "pre-upgrade") || strings.Contains(hook, "PreSync")
}

// mayCreateObjects is true for a custom resource and for a hook Job.
func (m *Manifest) mayCreateObjects() bool {
	if m.Invalid || !m.IsApplied() {
		return false
	}
	return m.Typed == nil || (m.Kind == "Job" && m.Hook() != "")
}
