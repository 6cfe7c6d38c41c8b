package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/whystuck/whystuck/internal/api/finding"
)

// Unreadable is the kind in the Ref of a document in which no object can be made out.
const Unreadable = "Manifest"

// Document is one object of the input, or what should have been one.
type Document struct {
	metav1.TypeMeta
	Ref finding.Ref
	// Location is where it begins.
	finding.Location
	// Object is nil for a custom resource, and for a document that cannot be decoded. It still has its secret values.
	Object runtime.Object
	// JSON is the document as it would be sent.
	JSON     []byte
	Problems []Problem
	// Invalid is true if a problem keeps any cluster from taking it. An unknown field alone does not: some tools only warn.
	Invalid bool
	// Removed is the minor release of Kubernetes since which its version is no longer served, or zero.
	Removed int
	// Successor is the apiVersion that is served in place of a removed one, if that is known.
	Successor string
	// FromHelm is true if helm template wrote it.
	FromHelm bool

	// fields are the decoded JSON, and root is where that stands in the file.
	fields map[string]any
	root   place
}

// Problem is one reason why the API server would refuse a document.
type Problem struct {
	Line int
	// Field is the path of the field that is at fault, if one is.
	Field string
	// Text says what is wrong, Because what probably led to it, and Remedy what to do. Each is a clause.
	Text, Because, Remedy string
	// Otherwise is a riskier way out, if it has a summary.
	Otherwise finding.Fix
}

// At returns the location of one of the document's lines.
func (d *Document) At(line int) finding.Location {
	at := d.Location
	at.Line = cmp.Or(line, at.Line)
	return at
}

// LineOf returns the line of a field such as spec.ports[0].port, or of what comes nearest to it in the document.
func (d *Document) LineOf(field string) int { return d.root.find(field).line() }

// Text returns the scalar at a path of keys, or nothing.
func (d *Document) Text(path ...string) string {
	switch value, _, _ := unstructured.NestedFieldNoCopy(d.fields, path...); value.(type) {
	case nil, map[string]any, []any:
		return ""
	default:
		return fmt.Sprint(value)
	}
}

// ServedVersions returns those of a CustomResourceDefinition.
func (d *Document) ServedVersions() (names []string) {
	var crd struct {
		Spec struct {
			Versions []struct {
				Name   string
				Served bool
			}
		}
	}
	// The API server says what is wrong with a definition that cannot be read.
	_ = json.Unmarshal(d.JSON, &crd)
	for _, version := range crd.Spec.Versions {
		if version.Served {
			names = append(names, version.Name)
		}
	}
	return names
}

// Hook returns when Helm or Argo CD runs the document as a hook, or nothing.
func (d *Document) Hook() string {
	return cmp.Or(d.Text("metadata", "annotations", "helm.sh/hook"), d.Text("metadata", "annotations", "argocd.argoproj.io/hook"))
}
