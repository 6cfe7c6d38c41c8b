package dump

import (
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// listing is what one list held. A dump does not record the command that made
// it, so how much it covers has to be inferred from that.
type listing struct {
	size       int
	kinds      map[snapshot.Kind]bool
	namespaces map[string]bool
	// known counts the objects of built-in kinds, and populated is true if a workload among them has pods.
	known     int
	populated bool
	// bound is true if a pod has a node, reported if a kubelet has spoken of one, and running if one runs.
	bound, reported, running bool
	// common are the labels that all its objects share.
	common map[string]string
	// lost are the kinds of the objects that could not be decoded. If the kind of one is not known, lostAny is true.
	lost    map[string]bool
	lostAny bool
}

// lose notes an object that could not be decoded, so that the list does not pass for all there are of its kind.
func (l *listing) lose(err error) {
	var undecodable *objectError
	if !errors.As(err, &undecodable) {
		l.lostAny = true
		return
	}
	if l.lost == nil {
		l.lost = map[string]bool{}
	}
	l.lost[undecodable.kind] = true
}

func (l *listing) note(d Decoded) {
	l.size++
	resource := snapshot.ResourceOf(d.Object)
	if resource == nil || !d.Provenance.Shows(snapshot.Status) {
		return
	}
	labels := d.Object.GetLabels()
	if l.known == 0 {
		l.kinds = map[snapshot.Kind]bool{}
		l.namespaces = map[string]bool{}
		l.common = maps.Clone(labels)
	}
	l.known++
	l.kinds[resource.Kind] = true
	if namespace := d.Object.GetNamespace(); namespace != "" {
		l.namespaces[namespace] = true
	}
	maps.DeleteFunc(l.common, func(key, value string) bool { return labels[key] != value })
	if pod, ok := d.Object.(*corev1.Pod); ok {
		l.bound = l.bound || pod.Spec.NodeName != ""
		l.reported = l.reported || len(pod.Status.ContainerStatuses) > 0
		l.running = l.running || kube.PodReady(pod)
	} else if w, ok := kube.WorkloadOf(d.Object); ok && w.Existing > 0 {
		l.populated = true
	}
}

// narrowed is true if the pods look chosen by a label or for not running, so that the nodes may hold many more.
func (l *listing) narrowed() bool {
	noneRuns := !l.bound || (l.reported && !l.running)
	// A field selector works on one kind only.
	byFieldSelector := len(l.kinds) == 1 && noneRuns
	return len(l.common) > 0 || byFieldSelector
}

// lists follows the typed lists of a bundle, which come one for each kind and namespace.
type lists struct {
	namespaces map[snapshot.Kind]map[string]bool
	// count includes the empty lists, whose namespace a stream does not tell.
	count map[snapshot.Kind]int
}

func (ls *lists) cover(b *snapshot.Builder, l listing, list envelope, namespace string) {
	if l.lostAny {
		return
	}
	// Only the API server makes typed lists, and the tools that save them ask for everything.
	coverage := snapshot.Listed
	if resource := snapshot.ResourceFor(list.APIVersion, list.elementKind()); resource != nil {
		coverage = snapshot.Complete
		l.kinds = map[snapshot.Kind]bool{resource.Kind: true}
		if len(l.namespaces) == 0 && namespace != "" {
			l.namespaces = map[string]bool{namespace: true}
		}
		if len(l.lost) == 0 {
			ls.note(resource.Kind, l.namespaces)
		}
	}
	// Whoever lists that much has asked for the pods too, and there are none.
	if l.kinds[snapshot.Nodes] && l.kinds[snapshot.Namespaces] && l.kinds[snapshot.Services] && !l.populated {
		l.kinds[snapshot.Pods] = true
	}
	for kind := range l.kinds {
		if l.lost[kind.Resource().Name] {
			continue
		}
		wide := len(l.namespaces) > 1 && (kind != snapshot.Pods || !l.narrowed())
		if !kind.Resource().Namespaced || wide {
			b.Cover(kind, "", coverage)
			continue
		}
		for namespace := range l.namespaces {
			b.Cover(kind, namespace, coverage)
		}
	}
}

func (ls *lists) note(kind snapshot.Kind, namespaces map[string]bool) {
	if ls.count == nil {
		ls.count = map[snapshot.Kind]int{}
		ls.namespaces = map[snapshot.Kind]map[string]bool{}
	}
	ls.count[kind]++
	if ls.namespaces[kind] == nil {
		ls.namespaces[kind] = map[string]bool{}
	}
	maps.Copy(ls.namespaces[kind], namespaces)
}

// widen records that a bundle covers the whole cluster, for each kind of which it seems to have a list in every namespace.
func (ls *lists) widen(b *snapshot.Builder) {
	if ls.count[snapshot.Nodes] == 0 {
		return
	}
	for kind := range ls.count {
		if ls.hasEveryNamespace(kind, b.Count(snapshot.Namespaces)) {
			b.Cover(kind, "", snapshot.Listed)
		}
	}
}

func (ls *lists) hasEveryNamespace(kind snapshot.Kind, knownNamespaces int) bool {
	// Every cluster has default, kube-system, kube-public and kube-node-lease.
	const builtInNamespaces = 4
	if knownNamespaces >= builtInNamespaces {
		return ls.count[kind] >= knownNamespaces
	}
	// Nobody would pick the two namespaces that never hold a pod. Their lists are mostly empty, and then name no namespace.
	named := ls.namespaces[kind]
	if named[metav1.NamespacePublic] {
		return named[metav1.NamespaceSystem] || named[corev1.NamespaceNodeLease]
	}
	empty := ls.count[kind] - len(named)
	return named[metav1.NamespaceSystem] && empty >= 2
}

// Bundle is true if the files had lists as only the tools that collect bundles save them.
func (r *Reader) Bundle() bool { return r.lists.count[snapshot.Pods] > 0 }
