package snapshot

import (
	"slices"
	"strings"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
)

// Unsupported is an object in the evidence that could be stuck, and that the rules for pods and workloads do not cover.
// The report lists it as not checked, unless a rule for its own kind has diagnosed it.
type Unsupported struct {
	// Ref has no kind if the text did not show one.
	Ref finding.Ref
	// SingledOut is true if it was described or printed by itself, and so may be what the user is asking about.
	SingledOut bool
	Health     Health
}

// passiveKinds are kinds that no rule reads, and that have no state to be stuck in.
var passiveKinds = []string{
	"role", "rolebinding", "clusterrole", "clusterrolebinding", "controllerrevision", "ingressclass", "podtemplate",
	"podmetrics", "nodemetrics", "kustomizeconfig", "supportbundle", "preflight", "selfsubjectrulesreview",
}

// IsUnsupportedKind is true of a kind, as the API or kubectl names it, that could be stuck and that no rule diagnoses.
func IsUnsupportedKind(kind string) bool {
	if r := ResourceCalled(kind); r != nil {
		return r.isUnsupported()
	}
	name, _, _ := strings.Cut(strings.ToLower(kind), ".")
	passive := slices.Contains(passiveKinds, name) || slices.Contains(passiveKinds, strings.TrimSuffix(name, "s"))
	return !passive && name != "endpoints" && AddOnCalled(kind) == nil
}

// IsUnsupported is IsUnsupportedKind for an object.
func IsUnsupported(object kube.Object) bool {
	if r := ResourceOf(object); r != nil {
		return r.isUnsupported()
	}
	return AddOnOf(object) == nil && IsUnsupportedKind(RefOf(object).Kind)
}

func (r *Resource) isUnsupported() bool {
	return r.Kind == Services || r.Kind == Ingresses || r.Kind == HPAs
}

// Unsupported records an object whose kind no rule diagnoses.
func (b *Builder) Unsupported(u Unsupported) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.unsupported = append(b.unsupported, u)
}
