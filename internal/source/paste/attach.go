package paste

import (
	"cmp"

	"github.com/whystuck/whystuck/internal/evidence/infer"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// attachEvents gives each event to the object that it names. Those of a block that name none are taken to be about one object a kind.
func (j *joiner) attachEvents() {
	for _, block := range j.eventBlocks {
		byKind := map[string]*parsedObject{}
		for _, e := range block {
			kind := e.InvolvedObject.Kind
			resource := snapshot.ResourceFor("", kind)
			switch {
			case e.InvolvedObject.Name != "":
				j.attachNamed(e)
			case e.Reason == "FailedCreate":
				j.rejections = append(j.rejections, e)
			case resource == nil, infer.IsAPIEviction(e.Reason, e.Message):
				j.loose = append(j.loose, e)
			case byKind[kind] != nil:
				byKind[kind].events = append(byKind[kind].events, e)
			default:
				byKind[kind] = &parsedObject{object: resource.New(), form: nameOnly, unknown: snapshot.Everything, place: e.place, events: []*event{e}}
				j.nameless = append(j.nameless, byKind[kind])
			}
		}
	}
	for _, r := range j.byKind["Pod"] {
		r.events = countRepeats(r.events)
	}
}

func (j *joiner) attachNamed(e *event) {
	about := &e.InvolvedObject
	if about.Kind == "" {
		about.Kind = j.kindWithName(e.Namespace, about.Name, "ReplicaSet", "DaemonSet", "StatefulSet", "Job", "Deployment", "CronJob", "Pod")
	}
	if about.Kind == "" && e.Reason == "FailedCreate" {
		j.rejections = append(j.rejections, e)
		return
	}
	r := j.subjectOfEvent(e, about.Kind, about.Name)
	if r == nil || isAboutPredecessor(e, r.object) {
		j.loose = append(j.loose, e)
		return
	}
	r.events = append(r.events, e)
}

// isAboutPredecessor is true of an event about an earlier object of the same name. A kubelet gives its node's name for a UID.
func isAboutPredecessor(e *event, object kube.Object) bool {
	about := e.InvolvedObject
	bothHaveUIDs := about.UID != "" && object.GetUID() != ""
	return bothHaveUIDs && about.UID != object.GetUID() && about.Kind != "Node"
}

// kindWithName returns the first of the kinds that has an object of that name, or nothing.
func (j *joiner) kindWithName(namespace, name string, kinds ...string) string {
	for _, kind := range kinds {
		if j.find(kind, namespace, name) != nil {
			return kind
		}
	}
	return ""
}

// attachRejections makes the rejection of a controller's pod that controller's event. The rest are of objects that were never created.
func (j *joiner) attachRejections() {
	var rest []*event
	for _, e := range j.rejections {
		// The scanner clears the reason of a rejection if a later try went through.
		if e.Reason == "" {
			continue
		}
		e.Namespace = cmp.Or(e.Namespace, j.defaultNamespace)
		controllerName := controllerInRejection(e)
		controller := j.rejectedController(e, controllerName)
		e.Reason = "FailedCreate"
		if controller != nil {
			controller.events = append(controller.events, e)
			continue
		}

		about := &e.InvolvedObject
		if controllerName != "" {
			about.Kind, about.Name = snapshot.UnknownKind, controllerName
		}
		about.Kind = cmp.Or(about.Kind, snapshot.UnknownKind)
		about.Name = cmp.Or(about.Name, snapshot.Unnamed)
		if !j.showsPodAfter(e) {
			rest = append(rest, e)
		}
	}
	j.rejections = rest
}

// controllerInRejection returns the name of the controller that the rejected pod is named after, or nothing.
func controllerInRejection(e *event) string {
	rejected := message.Subject(message.Rejected, e.Message)
	stem, last := kube.SplitSuffix(rejected.Name)
	_, isGenerated := kube.GrandparentName(rejected.Name)
	mayBeBarePod := e.Reason == message.Rejected && last != "" && !isGenerated
	if kindCalled(rejected.Kind) != "Pod" || mayBeBarePod {
		return ""
	}
	return stem
}

func (j *joiner) rejectedController(e *event, name string) *record {
	kind := j.kindWithName(e.Namespace, name, infer.PodControllers...)
	if kind == "" && kube.TemplateHash(name) != "" {
		kind = "ReplicaSet"
	}
	if r := j.subjectOfEvent(e, kind, name); r != nil || e.Reason != "FailedCreate" {
		return r
	}
	return j.onlyWorkloadLackingPods()
}

// onlyWorkloadLackingPods returns nil if there are none, or several of each kind.
func (j *joiner) onlyWorkloadLackingPods() *record {
	const maxTried = 100
	for _, kind := range []string{"ReplicaSet", "Deployment", "StatefulSet", "DaemonSet", "Job"} {
		var lacking []*record
		for _, r := range j.byKind[kind][:min(len(j.byKind[kind]), maxTried)] {
			w, _ := kube.WorkloadOf(r.object)
			if w.Existing < w.Desired || (kind == "DaemonSet" && w.Desired == 0) {
				lacking = append(lacking, r)
			}
		}
		if len(lacking) == 1 {
			return lacking[0]
		}
	}
	return nil
}

// showsPodAfter is true if the text goes on to show the rejected pod, which then got through at a later try.
func (j *joiner) showsPodAfter(e *event) bool {
	pod := j.find("Pod", e.Namespace, e.InvolvedObject.Name)
	if pod == nil || e.InvolvedObject.Kind != "Pod" {
		return false
	}
	return pod.shows(snapshot.Status) && pod.order > e.order
}
