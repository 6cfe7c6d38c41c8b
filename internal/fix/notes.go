package fix

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Fix words the plan as a fix that is not verified.
func (p *Plan) Fix(k kubectl.Writer) finding.Fix {
	f := finding.Fix{Commands: p.Commands(k), Manifest: p.Manifest(), Risk: p.risk(), Note: strings.Join(p.notes(), " ")}
	var clauses []string
	for _, change := range p.Changes {
		if clauses = append(clauses, change.Summary); !slices.Contains(f.Actions, change.Action) {
			f.Actions = append(f.Actions, change.Action)
		}
	}
	f.Summary = phrase.Capital(strings.Join(clauses, "; and "))
	f.Rate()
	return f
}

func (p *Plan) notes() (notes []string) {
	for _, e := range p.edits {
		ref := snapshot.RefOf(e.before)
		if p.Unapplied[ref] {
			continue
		}
		if e.recreate {
			notes = append(notes, fmt.Sprintf("Those fields of a %s cannot be changed, so the command deletes %s and creates it again.", ref.Kind, ref.Name))
		}
		if e.recreate && p.holdsWork(e.before) {
			notes = append(notes, "What it has done so far, and any files outside a PVC, are lost.")
		}
		if d, ok := e.after.(*appsv1.Deployment); ok && d.Spec.Paused {
			notes = append(notes, fmt.Sprintf("%s is paused, so a new template takes effect only after kubectl rollout resume.", ref))
		}
		if note := Managed(e.before); note != "" && ref.Kind != "Node" && (ref.Kind != "Pod" || slices.Contains(p.Workloads, ref)) {
			notes = append(notes, note)
		}
	}
	if len(p.rerun) > 0 {
		notes = append(notes, "A Job keeps the template that it was made from, so the stuck run is deleted and a new one started.")
	} else if len(p.remove) > 0 && p.remove[0].Kind == "Job" {
		notes = append(notes, "A Job keeps the template that it was made from, so the stuck run is deleted.")
	} else if len(p.remove) > 0 {
		notes = append(notes, "Its controller does not replace a pod that is stuck, so that has to be deleted.")
	}
	if len(p.wake) > 0 {
		notes = append(notes, "The annotation wakes the controller, which may otherwise wait up to 1,000 s.")
	}
	return notes
}

// Managed says what would undo a patch of the object, if anything would.
func Managed(object kube.Object) string {
	labels, annotations, ref := object.GetLabels(), object.GetAnnotations(), snapshot.RefOf(object)
	application, _, _ := strings.Cut(annotations["argocd.argoproj.io/tracking-id"], ":")
	switch owner := metav1.GetControllerOfNoCopy(object); {
	case owner != nil && owner.Kind != "Node":
		return fmt.Sprintf("%s belongs to %s %s, whose operator will undo a patch: make the change there.", ref, owner.Kind, owner.Name)
	case labels["helm.toolkit.fluxcd.io/name"] != "":
		return fmt.Sprintf("Flux manages %s: put the change in the values of HelmRelease %s, or it will be undone.", ref, labels["helm.toolkit.fluxcd.io/name"])
	case labels["kustomize.toolkit.fluxcd.io/name"] != "":
		return fmt.Sprintf("Flux manages %s: put the change in the source of Kustomization %s, or the next reconciliation undoes it.", ref, labels["kustomize.toolkit.fluxcd.io/name"])
	case application != "" || labels["argocd.argoproj.io/instance"] != "":
		return fmt.Sprintf("Argo CD manages %s: put the change in the source of application %s, or the next sync undoes it.", ref, cmp.Or(application, labels["argocd.argoproj.io/instance"]))
	case annotations["meta.helm.sh/release-name"] != "":
		return fmt.Sprintf("Helm manages %s: put the change in the values of release %s, or the next upgrade undoes it.", ref, annotations["meta.helm.sh/release-name"])
	case strings.EqualFold(labels["app.kubernetes.io/managed-by"], "Helm"):
		return fmt.Sprintf("Helm manages %s: put the change in the chart's values, or the next upgrade undoes it.", ref)
	}
	return ""
}
