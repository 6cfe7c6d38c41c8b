package paste

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

type kindAndName struct{ kind, name string }

// namespaced is an object, or an event about one, that has or needs a namespace.
type namespaced struct {
	metav1.Object
	kindAndName
	inCurrentNamespace bool
}

func (n namespaced) needsNamespace() bool { return n.GetNamespace() == "" && n.name != "" }

func (j *joiner) namespacedPieces() (all []namespaced) {
	for _, p := range j.objects {
		resource := typeOf(p.object)
		if p.object.GetNamespace() != "" || (resource != nil && resource.Namespaced) {
			all = append(all, namespaced{p.object, kindAndName{kindOf(p.object), p.object.GetName()}, p.inCurrentNamespace})
		}
	}
	for _, e := range append(slices.Concat(j.eventBlocks...), j.rejections...) {
		if about := e.InvolvedObject; about.Name != "" && about.Kind != "Node" {
			all = append(all, namespaced{e.Event, kindAndName{about.Kind, about.Name}, e.inCurrentNamespace})
		}
	}
	return all
}

// assignNamespaces finds the namespace of what does not give one:
// from another piece with the same name, else from what the rest of the text is about.
func (j *joiner) assignNamespaces() {
	pieces := j.namespacedPieces()
	used := countNamespaces(pieces, func(n namespaced) bool { return n.GetNamespace() != metav1.NamespaceSystem })
	byName := j.namespacesByName(pieces)
	for _, n := range pieces {
		if n.needsNamespace() {
			n.SetNamespace(byName[n.kindAndName])
		}
	}

	current := j.currentNamespace(pieces, used)
	j.defaultNamespace = cmp.Or(j.Namespace, current, commonest(used), snapshot.UnknownNamespace)
	current = cmp.Or(current, j.Namespace, snapshot.UnknownNamespace)
	// Pods that were listed with no -n are what the text is about, whichever other namespaces it names.
	isUnplacedPod := func(n namespaced) bool { return n.kind == "Pod" && n.inCurrentNamespace && n.GetNamespace() == "" }
	if len(used) > 0 && slices.ContainsFunc(pieces, isUnplacedPod) {
		j.defaultNamespace = current
	}

	for _, n := range pieces {
		if n.needsNamespace() && n.inCurrentNamespace {
			n.SetNamespace(current)
		} else if n.needsNamespace() {
			n.SetNamespace(j.defaultNamespace)
		}
	}
	for i := range j.listings {
		if j.listings[i].inCurrentNamespace {
			j.listings[i].namespace = current
		}
	}
}

// currentNamespace returns the namespace of the commands that have no -n, or nothing.
func (j *joiner) currentNamespace(pieces []namespaced, used map[string]int) string {
	if shown := countNamespaces(pieces, func(n namespaced) bool { return n.inCurrentNamespace }); len(shown) > 0 {
		return commonest(shown)
	}
	// A namespace that had to be given with -n is not the current one.
	wasGiven := slices.ContainsFunc(j.listings, func(l listing) bool { return used[l.namespace] > 0 })
	if len(used) == 1 && !wasGiven {
		return commonest(used)
	}
	return ""
}

// namespacesByName has the objects whose namespace is given, and those that such a pod refers to.
func (j *joiner) namespacesByName(pieces []namespaced) map[kindAndName]string {
	byName := map[kindAndName]string{}
	for _, n := range pieces {
		if n.GetNamespace() != "" {
			byName[n.kindAndName] = n.GetNamespace()
		}
	}
	for _, p := range j.objects {
		if pod, isPod := p.object.(*corev1.Pod); isPod && pod.Namespace != "" {
			for _, reference := range referencesOf(pod) {
				byName[reference] = cmp.Or(byName[reference], pod.Namespace)
			}
		}
	}
	return byName
}

func referencesOf(pod *corev1.Pod) (references []kindAndName) {
	for _, use := range kube.PVCsOf(pod) {
		references = append(references, kindAndName{"PersistentVolumeClaim", use.PVC})
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		references = append(references, kindAndName{owner.Kind, owner.Name})
	}
	if name, ok := kube.GrandparentName(pod.Name); ok {
		references = append(references, kindAndName{"Deployment", name})
	}
	return references
}

func countNamespaces(pieces []namespaced, counts func(namespaced) bool) map[string]int {
	found := map[string]int{}
	for _, n := range pieces {
		if n.GetNamespace() != "" && counts(n) {
			found[n.GetNamespace()]++
		}
	}
	return found
}

func commonest(counts map[string]int) (best string) {
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if counts[name] > counts[best] {
			best = name
		}
	}
	return best
}
