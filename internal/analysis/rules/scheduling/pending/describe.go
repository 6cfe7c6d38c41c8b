package pending

import (
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// Describe returns the command that describes an add-on's object.
func Describe(p *rule.Pass, kind snapshot.Kind, namespace, name string) string {
	return p.Kubectl.On("describe", Ref(kind, namespace, name))
}

// Ref names an add-on's object for kubectl. The kind has its API group, since other projects use the same names.
func Ref(kind snapshot.Kind, namespace, name string) finding.Ref {
	return finding.Ref{Kind: string(kind), Namespace: namespace, Name: name}
}
