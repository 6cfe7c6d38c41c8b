package fix

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Fix describes the plan as a fix that is not verified.
func (p *Plan) Fix(k kubectl.Writer) finding.Fix {
	f := finding.Fix{Commands: p.Commands(k), Manifest: p.Manifest(), Risk: p.risk(), Note: strings.Join(p.notes(), " ")}
	var clauses []string
	for _, change := range p.Changes {
		clauses = append(clauses, change.Summary)
		if !slices.Contains(f.Actions, change.Action) {
			f.Actions = append(f.Actions, change.Action)
		}
	}
	f.Summary = phrase.Capital(strings.Join(clauses, "; and "))
	f.Rate()
	return f
}

// risk says what the commands do to what is running. Whether they remove a safeguard follows from the actions.
func (p *Plan) risk() finding.Risk {
	if slices.ContainsFunc(p.removed(), p.holdsWork) {
		return finding.Destructive
	}
	for _, e := range p.clusterEdits() {
		if e.recreate || p.isWorkload(e.ref) {
			return finding.Restarts
		}
	}
	return finding.Safe
}

// holdsWork is true of a Job that has made progress, and of a bare pod that has started and so may have files of its own.
func (p *Plan) holdsWork(object kube.Object) bool {
	switch o := object.(type) {
	case *batchv1.Job:
		return o.Status.Succeeded > 0 || slices.ContainsFunc(p.PodsOf(snapshot.RefOf(o)), kube.PodReady)
	case *corev1.Pod:
		return p.isWorkload(snapshot.RefOf(o)) && kube.HasMounted(o)
	}
	return false
}

func (p *Plan) notes() (notes []string) {
	for _, e := range p.clusterEdits() {
		notes = append(notes, p.notesOn(e)...)
	}
	switch {
	case len(p.toRerun) > 0:
		notes = append(notes, "A Job keeps the template that it was created from, so the commands delete the stuck Job and start a new one.")
	case len(p.toDelete) == 0:
	case p.toDelete[0].Kind == "Job":
		notes = append(notes, "A Job keeps the template that it was created from, so the commands delete the stuck Job.")
	default:
		notes = append(notes, "The controller does not replace a stuck pod, so the commands delete it.")
	}
	if len(p.toWake) > 0 {
		notes = append(notes, "The annotation makes the controller retry now. Otherwise it may wait up to 17 minutes.")
	}
	return notes
}

func (p *Plan) notesOn(e *edit) (notes []string) {
	if e.recreate {
		const format = "These fields of a %s cannot be changed, so the command deletes %s and creates it again."
		notes = append(notes, fmt.Sprintf(format, e.ref.Kind, e.ref.Name))
	}
	if e.recreate && p.holdsWork(e.before) {
		notes = append(notes, "Its progress so far, and any files outside a PVC, are lost.")
	}
	if (kube.Workload{Object: e.after}).Rollout().Paused {
		notes = append(notes, fmt.Sprintf("%s is paused, so a new template takes effect only after kubectl rollout resume.", e.ref))
	}
	if note := managerNote(e.before); note != "" && p.hasSource(e.ref) {
		notes = append(notes, note)
	}
	return notes
}

// managerNote says what would undo a patch of the object, if anything would.
func managerNote(object kube.Object) string {
	ref := snapshot.RefOf(object)
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil && owner.Kind != "Node" {
		return fmt.Sprintf("%s belongs to %s %s, whose operator will undo a patch: make the change there.", ref, owner.Kind, owner.Name)
	}
	note := func(tool, source, run string) string {
		return fmt.Sprintf("%s manages %s: put the change in %s, or the next %s undoes it.", tool, ref, source, run)
	}
	labels := object.GetLabels()
	annotations := object.GetAnnotations()
	if release := labels["helm.toolkit.fluxcd.io/name"]; release != "" {
		return note("Flux", "the values of HelmRelease "+release, "reconciliation")
	}
	if kustomization := labels["kustomize.toolkit.fluxcd.io/name"]; kustomization != "" {
		return note("Flux", "the source of Kustomization "+kustomization, "reconciliation")
	}
	tracked, _, _ := strings.Cut(annotations["argocd.argoproj.io/tracking-id"], ":")
	if application := cmp.Or(tracked, labels["argocd.argoproj.io/instance"]); application != "" {
		return note("Argo CD", "the source of application "+application, "sync")
	}
	if release := annotations["meta.helm.sh/release-name"]; release != "" {
		return note("Helm", "the values of release "+release, "upgrade")
	}
	if strings.EqualFold(labels["app.kubernetes.io/managed-by"], "Helm") {
		return note("Helm", "the chart's values", "upgrade")
	}
	return ""
}
