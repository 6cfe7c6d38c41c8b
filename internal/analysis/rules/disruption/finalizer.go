package disruption

import (
	"bytes"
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

func finalizers(p *rule.Pass, object kube.Object) *rule.Verdict {
	v := deleted(p, cause.FinalizerStuck, object)
	if !v.Due() {
		return v
	}
	held, ref := object.GetFinalizers(), snapshot.RefOf(object)
	v.Cite(object, "finalizers: %s", strings.Join(held, ", "))
	v.SetSummary("%s %s %s it after its deletion", phrase.Plural(len(held), "finalizer", "finalizers"), phrase.List(held, 3), phrase.Plural(len(held), "holds", "hold"))
	if held[0] == metav1.FinalizerDeleteDependents {
		for _, dependent := range p.Deleted(ref.Namespace) {
			if slices.ContainsFunc(p.Snapshot.Lineage(dependent)[1:], func(o snapshot.Owner) bool { return o.Ref == ref }) {
				v.PartOf = append(v.PartOf, snapshot.RefOf(dependent))
				v.AllowTime(dependent.GetDeletionTimestamp().Add(p.Thresholds.Deleted).Sub(v.Since), "what it owns is being deleted")
			}
		}
	}
	// A protecting finalizer goes by itself, so any other is the likelier blocker.
	controller(p, v, object, held[max(0, slices.IndexFunc(held, removable))])
	if _, isClaim := object.(*corev1.PersistentVolumeClaim); isClaim {
		later := v.Fixes
		v.Fixes = nil
		v.KeepData(ref.Namespace, ref.Name)
		v.Fixes = append(v.Fixes, later...)
	}
	offerRemoval(p, v, object)
	return v
}

// removable is true of a finalizer that may be removed by hand as a last resort.
func removable(finalizer string) bool {
	fact, _ := message.Finalizer(finalizer)
	return fact.Sign != message.Protects
}

// offerRemoval gives the command that removes the first such finalizer of an object.
func offerRemoval(p *rule.Pass, v *rule.Verdict, object kube.Object) {
	i := slices.IndexFunc(object.GetFinalizers(), removable)
	if i < 0 {
		return
	}
	finalizer, ref := object.GetFinalizers()[i], snapshot.RefOf(object)
	// The test makes the patch fail if the list has changed since it was read.
	patch := fmt.Sprintf(`[{"op":"test","path":"/metadata/finalizers/%d","value":%s},{"op":"remove","path":"/metadata/finalizers/%[1]d"}]`, i, kubectl.JSON(finalizer))
	v.AddWeakeningFix("if nothing is going to remove %s from %s, do it by hand; what it would have cleaned up stays behind", finalizer, ref).
		WithCommands(p.Kubectl.On("patch", qualified(object), "--type=json", "-p", patch))
}

// qualified adds the group to the kind of a custom object, since two groups may have kinds of one name.
func qualified(object kube.Object) finding.Ref {
	ref := snapshot.RefOf(object)
	if group := object.GetObjectKind().GroupVersionKind().Group; group != "" && snapshot.ResourceOf(object) == nil {
		ref.Kind += "." + group
	}
	return ref
}

// controller says whose job it is to remove a finalizer, and whether that is alive.
func controller(p *rule.Pass, v *rule.Verdict, object kube.Object, finalizer string) {
	if builtIn, known := message.Finalizer(finalizer); known {
		v.AddDetail("%s", builtIn.Means)
		if owner := metav1.GetControllerOfNoCopy(object); owner != nil && owner.Kind == "Job" {
			if rule.GetOptional(p, &p.Jobs, object.GetNamespace(), owner.Name); p.Jobs.Presence(object.GetNamespace(), owner.Name).Absent() {
				v.AddDetail("its Job %s no longer exists", owner.Name)
			}
		}
		v.AddFix(finding.Safe, "%s", builtIn.Remedy)
		return
	}
	manager := managerOf(object, finalizer)
	if manager != "" {
		v.AddDetail("it was set by %q", manager)
	}
	rule.ListOptional(p, &p.Deployments, "")
	rule.ListOptional(p, &p.StatefulSets, "")
	switch w, found := findController(p, finalizer, manager); {
	case found && !p.Shows(w.Object, snapshot.Status):
		v.AddDetail("going by its name, the controller is %s", w.Ref)
		v.AddFix(finding.Safe, "check that %s runs, and read its log", w.Ref).WithCommands(p.Kubectl.On("logs", w.Ref, "--tail=100"))
	case found && w.Ready == 0:
		v.Culprit = w.Ref
		v.Behind = append(v.Behind, w.Ref)
		v.Cite(w.Object, "%d of %s ready", w.Ready, phrase.Count(w.Desired, "pod"))
		v.AddDetail("going by its name, the controller is %s, which has no ready pod", w.Ref)
		v.AddFix(finding.Safe, "bring %s back, and it will finish the deletion", w.Ref)
	case found:
		v.AddDetail("going by its name, the controller is %s, which is running, so its clean-up probably fails", w.Ref)
		v.AddFix(finding.Safe, "read the log of %s", w.Ref).WithCommands(p.Kubectl.On("logs", w.Ref, "--tail=100"))
	case p.Deployments.Known(""):
		kinds := "Deployment"
		if p.StatefulSets.Known("") {
			kinds += " or StatefulSet"
		}
		v.AddDetail("no %s has a name that resembles it, so its controller may have been uninstalled", kinds)
		fallthrough
	default:
		v.AddFix(finding.Safe, "find the controller behind %s, and start it again or read its log", finalizer)
	}
}

// managerOf returns the client that added the finalizer, if the object records that and it is not a person's tool.
func managerOf(object kube.Object, finalizer string) string {
	entry := []byte(kubectl.JSON("v:" + kubectl.JSON(finalizer)))
	for _, fields := range object.GetManagedFields() {
		if fields.FieldsV1 != nil && bytes.Contains(fields.FieldsV1.GetRawBytes(), entry) && !strings.HasPrefix(fields.Manager, "kubectl") {
			return fields.Manager
		}
	}
	return ""
}

// common are the words of finalizers and managers that say nothing about whose they are.
var common = strings.Fields(`io com org net dev sh app apps k8s kubernetes kube sigs cloud example manager controller operator main helm
	finalizer finalizers cleanup clean protection protect resource resources delete deletion client http api pod pods service hold`)

func words(name string) []string {
	return slices.DeleteFunc(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune("./-_", r) }), func(word string) bool {
		return len(word) < 3 || slices.Contains(common, word)
	})
}

// findController looks for the workload whose name shares most with the finalizer's domain or its manager.
func findController(p *rule.Pass, finalizer, manager string) (best kube.Workload, found bool) {
	domain, _, _ := strings.Cut(finalizer, "/")
	wanted, bestScore := append(words(domain), words(manager)...), 0
	for _, w := range p.Workloads("") {
		if w.Ref.Kind != "Deployment" && w.Ref.Kind != "StatefulSet" {
			continue
		}
		score := 0
		for _, word := range words(w.Ref.Name) {
			if slices.Contains(wanted, word) {
				score += 2
			}
		}
		// One shared word also fits the very database that an operator runs.
		if score > 0 && (w.Ref.Name == manager || strings.Contains(w.Ref.Name, "controller") || strings.Contains(w.Ref.Name, "operator") || strings.Contains(w.Ref.Name, "manager")) {
			score += 2
		}
		if score > bestScore {
			best, bestScore = w, score
		}
	}
	return best, bestScore > 2
}
