package disruption

import (
	"bytes"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// explainController says which controller should remove a finalizer, and whether it is running.
func explainController(p *rule.Pass, v *rule.Verdict, object kube.Object, finalizer string) {
	if builtIn, known := message.Finalizer(finalizer); known {
		v.AddDetail("%s", builtIn.Means)
		mentionMissingJob(p, v, object)
		v.AddFix(finding.Safe, "%s", builtIn.Remedy)
		return
	}
	if manager := fieldManagerOf(object, finalizer); manager != "" {
		v.AddDetail("it was set by %q", manager)
	}
	rule.ListOptional(p, &p.Deployments, "")
	rule.ListOptional(p, &p.StatefulSets, "")
	w, found := FinalizerController(p, object, finalizer)
	if !found {
		explainUnknownController(p, v, finalizer)
		return
	}
	logs := p.Kubectl.On("logs", w.Ref, "--tail=100")
	switch {
	case !p.Shows(w.Object, snapshot.Status):
		v.AddDetail("the name suggests that its controller is %s", w.Ref)
		v.AddFix(finding.Safe, "check that %s is running, and read its log", w.Ref).WithCommands(logs)
	case w.Ready == 0:
		v.Culprit = w.Ref
		v.Behind = append(v.Behind, w.Ref)
		v.Cite(w.Object, "%d of %s ready", w.Ready, phrase.Count(w.Desired, "pod"))
		v.AddDetail("the name suggests that its controller is %s, which has no ready pod", w.Ref)
		v.AddFix(finding.Safe, "get %s running again, and it will finish the deletion", w.Ref)
	default:
		v.AddDetail("the name suggests that its controller is %s, which is running, so its cleanup is probably failing", w.Ref)
		v.AddFix(finding.Safe, "read the log of %s", w.Ref).WithCommands(logs)
	}
}

func mentionMissingJob(p *rule.Pass, v *rule.Verdict, object kube.Object) {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil || owner.Kind != "Job" {
		return
	}
	rule.GetOptional(p, &p.Jobs, object.GetNamespace(), owner.Name)
	if p.Jobs.Presence(object.GetNamespace(), owner.Name).Absent() {
		v.AddDetail("its Job %s no longer exists", owner.Name)
	}
}

func explainUnknownController(p *rule.Pass, v *rule.Verdict, finalizer string) {
	if p.Deployments.Known("") {
		kinds := "Deployment"
		if p.StatefulSets.Known("") {
			kinds += " or StatefulSet"
		}
		v.AddDetail("no %s's name resembles the finalizer's, so its controller may have been uninstalled", kinds)
	}
	v.AddFix(finding.Safe, "find the controller that handles %s, and start it again or read its log", finalizer)
}

// fieldManagerOf returns the client that added the finalizer, if managedFields records one other than kubectl.
func fieldManagerOf(object kube.Object, finalizer string) string {
	entry := []byte(kubectl.JSON("v:" + kubectl.JSON(finalizer)))
	for _, fields := range object.GetManagedFields() {
		if fields.FieldsV1 == nil || strings.HasPrefix(fields.Manager, "kubectl") {
			continue
		}
		if bytes.Contains(fields.FieldsV1.GetRawBytes(), entry) {
			return fields.Manager
		}
	}
	return ""
}

// FinalizerController returns the workload whose name has most in common with the finalizer's domain or its field manager.
func FinalizerController(p *rule.Pass, object kube.Object, finalizer string) (best kube.Workload, found bool) {
	manager := fieldManagerOf(object, finalizer)
	domain, _, _ := strings.Cut(finalizer, "/")
	wanted := append(distinctiveWords(domain), distinctiveWords(manager)...)
	// One shared word is not enough: it also fits the database that an operator runs.
	bestScore := 1
	for _, w := range p.Workloads("") {
		if w.Ref.Kind != "Deployment" && w.Ref.Kind != "StatefulSet" {
			continue
		}
		if score := controllerScore(w.Ref.Name, wanted, manager); score > bestScore {
			best, bestScore, found = w, score, true
		}
	}
	return best, found
}

// controllerScore counts the wanted words in a workload's name, and one more if it is also named like a controller.
func controllerScore(name string, wanted []string, manager string) (score int) {
	for _, word := range distinctiveWords(name) {
		if slices.Contains(wanted, word) {
			score++
		}
	}
	inName := func(role string) bool { return strings.Contains(name, role) }
	namedLikeController := name == manager || slices.ContainsFunc([]string{"controller", "operator", "manager"}, inName)
	if score > 0 && namedLikeController {
		score++
	}
	return score
}

// commonWords appear in the names of many finalizers and field managers, so they identify none.
var commonWords = strings.Fields(`io com org net dev sh app apps k8s kubernetes kube sigs cloud example manager controller operator main helm
	finalizer finalizers cleanup clean protection protect resource resources delete deletion client http api pod pods service hold`)

func distinctiveWords(name string) []string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune("./-_", r) })
	return slices.DeleteFunc(words, func(word string) bool { return len(word) < 3 || slices.Contains(commonWords, word) })
}
