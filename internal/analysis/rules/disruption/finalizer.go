package disruption

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

const skipsCleanup = "Its cleanup will not run"

// diagnoseFinalizers explains a deleted object that only its finalizers keep.
func diagnoseFinalizers(p *rule.Pass, object kube.Object) *rule.Verdict {
	v := newDeletionVerdict(p, cause.FinalizerStuck, object)
	if !v.Due() {
		return v
	}
	finalizers := object.GetFinalizers()
	citeFinalizers(v, object)
	v.SetSummary("%s %s %s its deletion",
		phrase.Plural(len(finalizers), "finalizer", "finalizers"), phrase.List(finalizers, 3), phrase.Plural(len(finalizers), "blocks", "block"))
	if finalizers[0] == metav1.FinalizerDeleteDependents {
		waitForDependents(p, v, snapshot.RefOf(object))
	}
	keepData(v, object)
	explainController(p, v, object, likeliestBlocker(finalizers))
	offerFinalizerRemoval(p, v, object)
	return v
}

func citeFinalizers(v *rule.Verdict, object kube.Object) {
	v.Cite(object, "finalizers: %s", strings.Join(object.GetFinalizers(), ", "))
}

// waitForDependents gives a foreground deletion time for the objects that the owner owns.
func waitForDependents(p *rule.Pass, v *rule.Verdict, owner finding.Ref) {
	isOwner := func(o snapshot.Owner) bool { return o.Ref == owner }
	for _, dependent := range p.Deleted(owner.Namespace) {
		if slices.ContainsFunc(p.Snapshot.Lineage(dependent)[1:], isOwner) {
			v.PartOf = append(v.PartOf, snapshot.RefOf(dependent))
			v.AllowTime(graceToOutlast(p, v, dependent), "the objects that it owns are being deleted")
		}
	}
}

// keepData advises Retain for a PVC or a PV whose data goes once the deletion finishes.
func keepData(v *rule.Verdict, object kube.Object) {
	switch o := object.(type) {
	case *corev1.PersistentVolumeClaim:
		v.KeepData(o.Namespace, o.Name)
	case *corev1.PersistentVolume:
		if kube.PVLosingData(o) {
			v.RetainVolume(o.Name)
		}
	}
}

// isRemovable reports whether the finalizer may be removed by hand as a last resort.
func isRemovable(finalizer string) bool {
	fact, _ := message.Finalizer(finalizer)
	return fact.Sign != message.Protects
}

// likeliestBlocker prefers a finalizer that protects nothing, because a protecting one goes by itself.
func likeliestBlocker(finalizers []string) string {
	if i := slices.IndexFunc(finalizers, isRemovable); i >= 0 {
		return finalizers[i]
	}
	return finalizers[0]
}

// offerFinalizerRemoval adds the command that removes the object's first removable finalizer.
func offerFinalizerRemoval(p *rule.Pass, v *rule.Verdict, object kube.Object) {
	i := slices.IndexFunc(object.GetFinalizers(), isRemovable)
	if i < 0 {
		return
	}
	finalizer := object.GetFinalizers()[i]
	// The test makes the patch fail if the list has changed since it was read.
	patch := fmt.Sprintf(`[{"op":"test","path":"/metadata/finalizers/%d","value":%s},{"op":"remove","path":"/metadata/finalizers/%[1]d"}]`,
		i, kubectl.JSON(finalizer))
	v.AddWeakeningFix("if no controller will remove %s from %s, remove it by hand. "+skipsCleanup, finalizer, snapshot.RefOf(object)).
		WithCommands(p.Kubectl.On("patch", refWithGroup(object), "--type=json", "-p", patch))
}

// refWithGroup adds the API group to the kind of a custom object, because two groups may have kinds of the same name.
func refWithGroup(object kube.Object) finding.Ref {
	ref := snapshot.RefOf(object)
	if group := object.GetObjectKind().GroupVersionKind().Group; group != "" && snapshot.ResourceOf(object) == nil {
		ref.Kind += "." + group
	}
	return ref
}
