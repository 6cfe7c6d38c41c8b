// Package check is the check command. It hands manifests or a drain to package predict, and makes the dry runs that a live cluster allows.
package check

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/predict"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/source/dump"
	"github.com/whystuck/whystuck/internal/source/manifest"
)

// Request is some manifests and what to check them against.
type Request struct {
	Documents []*manifest.Document
	// Cluster is nil if there is none to check against.
	Cluster *snapshot.Snapshot
	// Admission, if set, is asked about every document and each workload's pod.
	Admission Admission
	// StandIn, if set, is a namespace in which Admission may validate the objects whose own namespace does not exist yet.
	StandIn  string
	Question rule.Question
}

// Run checks the documents.
func Run(ctx context.Context, r Request) (*finding.Report, error) {
	if r.Cluster != nil {
		r.Cluster = r.Question.Infer(ctx, r.Cluster)
	}
	manifests := toManifests(r.Documents)
	plan := predict.NewPlan(r.Cluster, manifests)
	var dryRuns *predict.DryRuns
	if r.Admission != nil {
		dryRuns = makeDryRuns(ctx, r, plan, manifests)
	}
	return plan.Run(ctx, r.Question, dryRuns)
}

// Lacking returns the evidence that checking the documents needs next.
func Lacking(s *snapshot.Snapshot, documents []*manifest.Document) []snapshot.Need {
	return pending(s, predict.NewPlan(s, toManifests(documents)).Needs())
}

// LackingForAny returns the evidence that any manifests for a namespace, or for all if it is empty, may need next.
func LackingForAny(s *snapshot.Snapshot, namespace string) []snapshot.Need {
	return pending(s, predict.NeedsOfAnyPlan(s, namespace))
}

func pending(s *snapshot.Snapshot, needs []snapshot.Need) []snapshot.Need {
	return slices.DeleteFunc(needs, func(need snapshot.Need) bool { return !s.Pending(need) })
}

func toManifests(documents []*manifest.Document) []*predict.Manifest {
	manifests := make([]*predict.Manifest, len(documents))
	for i, d := range documents {
		m := &predict.Manifest{
			Document:   d,
			TypeMeta:   d.TypeMeta,
			Ref:        d.Ref,
			Location:   d.Location,
			Typed:      d.Object,
			Object:     decode(d),
			Invalid:    d.Invalid,
			Unreadable: d.Ref.Kind == manifest.Unreadable,
			RemovedIn:  d.Removed,
			Successor:  d.Successor,
		}
		for _, p := range d.Problems {
			m.Problems = append(m.Problems, predict.Problem{Line: p.Line, Text: p.Text, Because: p.Because, Remedy: p.Remedy})
		}
		manifests[i] = m
	}
	return manifests
}

// decode returns the object as the rules read it, or nil if they read none of its kind.
func decode(d *manifest.Document) kube.Object {
	if d.Object == nil || snapshot.ResourceFor(d.APIVersion, d.Kind) == nil {
		return nil
	}
	decoded, err := dump.Object(d.JSON, d.TypeMeta)
	if err != nil || snapshot.ResourceOf(decoded.Object) == nil {
		return nil
	}
	object := decoded.Object
	object.SetNamespace(d.Ref.Namespace)
	object.SetName(d.Ref.Name)
	fix.EditSpec(func(spec *corev1.PodSpec) {
		spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	})(object)
	return snapshot.Adopt(object)
}
