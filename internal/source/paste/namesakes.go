package paste

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/podstate"
)

// repeats is true if the table has had a row of that name, and this one is plainly of another object. A watch prints one object many times.
func (t *table) repeats(object kube.Object, c *command) bool {
	id, created := identityOf(object), object.GetCreationTimestamp().Time
	before, listed := t.created[id]
	if t.created == nil {
		t.created = map[identity]time.Time{}
	}
	t.created[id] = created
	if !listed || c.watching {
		return false
	}
	printsEachOnce := c.verb == "get" && !c.mentioned && !t.interrupted
	muchOlder := !created.IsZero() && before.Sub(created) > time.Hour
	return printsEachOnce || muchOlder || isRedacted(id.namespace)
}

// maxNamesakes is how many objects of one name are tried for a piece.
const maxNamesakes = 100

func numberedName(name string, n int) string {
	if n == 1 {
		return name
	}
	return fmt.Sprintf("%s (%d)", name, n)
}

// isUnhealthy is true of a pod, a node, a PVC or a workload that is not as it should be.
func isUnhealthy(object kube.Object) bool {
	switch o := object.(type) {
	case *corev1.Pod:
		return !podstate.Of(o).Healthy()
	case *corev1.Node:
		return !kube.NodeReady(o)
	case *corev1.PersistentVolumeClaim:
		return o.Status.Phase != corev1.ClaimBound
	}
	w, _ := kube.WorkloadOf(object)
	return !w.Idle && w.Ready < w.Desired
}

// views are the pieces that show one object, in the order of the text.
type views []*parsedObject

func (v views) last() *parsedObject { return v[len(v)-1] }

// separateClusters keeps apart the objects of one name that are from different clusters, so that a healthy one hides no other.
// The first that is unhealthy keeps the name, and with it the events and logs.
func (j *joiner) separateClusters() {
	objectsByID := map[identity][]views{}
	for _, p := range j.objects {
		id := identityOf(p.object)
		if p.file == "" || id.name == "" || p.repeated || isAmbiguous(id.name) {
			continue
		}
		objects := objectsByID[id]
		i := slices.IndexFunc(objects[:min(len(objects), maxNamesakes)], func(v views) bool { return mayBeLaterView(v.last(), p) })
		if i < 0 {
			objectsByID[id] = append(objects, views{p})
			continue
		}
		p.context = cmp.Or(p.context, objects[i].last().context)
		objects[i] = append(objects[i], p)
	}
	for id, objects := range objectsByID {
		if len(objects) == 1 {
			continue
		}
		if i := slices.IndexFunc(objects, func(v views) bool { return isUnhealthy(v.last().object) }); i > 0 {
			objects[0], objects[i] = objects[i], objects[0]
		}
		for i, v := range objects {
			for _, p := range v {
				p.object.SetName(numberedName(id.name, i+1))
			}
		}
	}
}

// mayBeLaterView is false if two pieces are under different contexts, or if a pod would have had to lose restarts as it aged.
func mayBeLaterView(earlier, later *parsedObject) bool {
	if earlier.context != "" && later.context != "" {
		return earlier.context == later.context
	}
	was, wasPod := earlier.object.(*corev1.Pod)
	now, isPod := later.object.(*corev1.Pod)
	if !wasPod || !isPod || len(now.Status.ContainerStatuses) == 0 {
		return true
	}
	haveAges := relative(was.CreationTimestamp.Time) && relative(now.CreationTimestamp.Time)
	isMuchOlder := haveAges && was.CreationTimestamp.Sub(now.CreationTimestamp.Time) > time.Hour
	return !isMuchOlder || restartsOf(now) >= restartsOf(was)
}

// namesake is one of the objects that a placeholder stands for.
type namesake struct {
	name  string
	stage podstate.Stage
	// forms are those in which it has been seen. A second row or description is of another object.
	forms []form
}

func (n *namesake) fits(f form, stage podstate.Stage) bool {
	eitherUnknown := stage == podstate.Unknown || n.stage == podstate.Unknown
	return !slices.Contains(n.forms, f) && (eitherUnknown || stage.Agrees(n.stage))
}

// separateRedacted gives each of the objects behind one placeholder a name of its own: "<redacted>", "<redacted> (2)".
func (j *joiner) separateRedacted() {
	namesakes := map[identity][]*namesake{}
	for _, p := range j.objects {
		if p.file == "" || (!p.repeated && !isAmbiguous(p.object.GetName())) {
			continue
		}
		id, stage := identityOf(p.object), roughStage(p)
		known := namesakes[id]
		if len(known) == 0 && p.repeated {
			known = []*namesake{{name: id.name, forms: []form{tableRow}}}
		}
		i := slices.IndexFunc(known[:min(len(known), maxNamesakes)], func(n *namesake) bool { return n.fits(p.form, stage) })
		if i < 0 {
			i = len(known)
			known = append(known, &namesake{name: numberedName(id.name, i+1), stage: stage})
		}
		known[i].forms = append(known[i].forms, p.form)
		namesakes[id] = known
		p.object.SetName(known[i].name)
	}
	for _, e := range slices.Concat(j.eventBlocks...) {
		about := &e.InvolvedObject
		if known := namesakes[identity{about.Kind, e.Namespace, about.Name}]; len(known) > 1 {
			about.Name = likeliestSubject(known[:min(len(known), maxNamesakes)], e).name
		}
	}
	j.forgetRedactedReferences(namesakes)
}

// roughStage is the stage of a pod, and whether a node or a PVC is ready.
func roughStage(p *parsedObject) podstate.Stage {
	switch p.object.(type) {
	case *corev1.Pod:
		return p.podStage()
	case *corev1.Node, *corev1.PersistentVolumeClaim:
		if isUnhealthy(p.object) {
			return podstate.Unready
		}
		return podstate.Ready
	}
	return podstate.Unknown
}

// likeliestSubject picks the object whose stage fits the event, or else the first that is unhealthy.
func likeliestSubject(known []*namesake, e *event) *namesake {
	stage := podstate.OfEvent(e.Reason, e.Message)
	i := slices.IndexFunc(known, func(n *namesake) bool { return stage.Agrees(n.stage) })
	if i < 0 {
		i = slices.IndexFunc(known, func(n *namesake) bool { return !n.stage.Healthy() })
	}
	return known[max(i, 0)]
}

// forgetRedactedReferences keeps a placeholder in a pod from picking one of several nodes, or from seeming to name what a list lacks.
func (j *joiner) forgetRedactedReferences(namesakes map[identity][]*namesake) {
	redactedKinds := map[string]bool{}
	for _, p := range j.objects {
		pod, isPod := p.object.(*corev1.Pod)
		if !isPod || p.file == "" {
			continue
		}
		if len(namesakes[identity{"Node", "", pod.Spec.NodeName}]) > 1 {
			podstate.SetCondition(pod, corev1.PodScheduled, true)
			pod.Spec.NodeName = ""
		}
		for _, v := range pod.Spec.Volumes {
			switch {
			case v.Secret != nil && isRedacted(v.Secret.SecretName):
				redactedKinds["Secret"] = true
			case v.ConfigMap != nil && isRedacted(v.ConfigMap.Name):
				redactedKinds["ConfigMap"] = true
			case v.PersistentVolumeClaim != nil && isRedacted(v.PersistentVolumeClaim.ClaimName):
				redactedKinds["PersistentVolumeClaim"] = true
			}
		}
	}
	j.listings = slices.DeleteFunc(j.listings, func(l listing) bool { return redactedKinds[l.kind] })
}
