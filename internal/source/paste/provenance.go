package paste

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// byForm are the fields whose knowledge follows from the form in which the text shows an object. The scanner does not track them.
const byForm = snapshot.Existence | snapshot.Owners | snapshot.Phase | snapshot.StatusDetails | snapshot.Subject | snapshot.Reason

// provenance says how well the texts show each part of the object.
func (r *record) provenance() snapshot.Provenance {
	known := snapshot.Provenance{Origin: r.String(), Unknown: r.unknown &^ byForm, EventsListed: r.eventsListed, Users: r.users()}
	if !r.showsOwners() {
		known.Unknown |= snapshot.Owners
	}
	if r.isTrimmed() {
		known.Inferred |= snapshot.Metadata
	}
	if !r.shows(snapshot.Status) {
		known.Unknown |= snapshot.Phase | snapshot.StatusDetails
	}
	if r.stateForm <= tableRow {
		known.Unknown |= snapshot.StatusDetails
	}
	if r.form == nameOnly {
		known.Inferred |= snapshot.Existence
	}

	// kubectl's tables and descriptions round times, and leave out parts of a spec, a status and its conditions.
	if r.form != fullObject {
		known.Unknown &^= snapshot.Times
		known.Inferred |= snapshot.Times | snapshot.Age | snapshot.Spec
	}
	if r.stateForm != fullObject || !r.shows(snapshot.Spec) {
		known.Inferred |= snapshot.Status | snapshot.Conditions
	}
	if r.form == fullObject && !r.shows(snapshot.Spec) {
		known.Inferred |= snapshot.Metadata
		// A fragment of a status that had the pod's address would have its node's too.
		if pod, isPod := r.object.(*corev1.Pod); isPod && pod.Status.HostIP == "" {
			known.Unknown |= snapshot.PodIP
		}
	}
	known.Inferred &^= known.Unknown
	return known
}

// showsOwners is true if the object has an owner, or is shown to have none.
func (r *record) showsOwners() bool {
	if len(r.object.GetOwnerReferences()) > 0 {
		return true
	}
	if pod, isPod := r.object.(*corev1.Pod); isPod && r.isTrimmed() {
		return r.isComplete() && !kube.MadeByController(pod)
	}
	return r.isComplete() && !r.isTrimmed()
}

// isTrimmed is true of a pod or an add-on's object from a cluster whose metadata has been cut down, as the lack of a UID shows.
func (r *record) isTrimmed() bool {
	_, isPod := r.object.(*corev1.Pod)
	if !isPod && snapshot.AddOnOf(r.object) == nil {
		return false
	}
	return r.form == fullObject && r.shows(snapshot.Status) && r.object.GetUID() == ""
}

func (r *record) users() *snapshot.Users {
	if len(r.usedBy) == 0 {
		return r.nodePods
	}
	users := &snapshot.Users{}
	for _, name := range r.usedBy {
		users.Pods = append(users.Pods, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	return users
}

func (e *event) provenance() snapshot.Provenance {
	known := snapshot.Provenance{Origin: e.place.String()}
	if e.dumped != nil || e.ResourceVersion != "" {
		return known
	}
	known.Inferred = snapshot.Metadata | snapshot.Times
	if !e.namesObject {
		known.Inferred |= snapshot.Subject
	}
	if e.messageOnly {
		known.Inferred |= snapshot.Reason
	}
	return known
}
