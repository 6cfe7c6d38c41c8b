package storage

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// unboundPVC explains why one PVC has no volume.
type unboundPVC struct {
	*rule.Pass
	pvc    *corev1.PersistentVolumeClaim
	v      *rule.Verdict
	events snapshot.EventList
	// last is what the PVC's last event means.
	last message.Fact
	// scheduler is the scheduler's message about a pod that uses the PVC. It is empty if there is none.
	scheduler pending.Message
}

// diagnoseUnbound completes the verdict. It returns nil unless the PVC is at fault whichever node is chosen.
func diagnoseUnbound(p *rule.Pass, pvc *corev1.PersistentVolumeClaim, scheduler pending.Message, v *rule.Verdict) *rule.Verdict {
	rule.List(p, &p.StorageClasses, "")
	u := unboundPVC{Pass: p, pvc: pvc, v: v, events: p.Events(pvc), scheduler: scheduler}
	if len(u.events) > 0 {
		u.last = message.Claim(u.events[len(u.events)-1].Message)
	}
	v.SetSharedCulprit(snapshot.RefOf(pvc))
	v.Cite(pvc, "%s", summarize(pvc))

	class := p.StorageOf(pvc).Class
	awaitsPod := u.last.Sign == message.AwaitsPod || p.StorageOf(pvc).BindsLate()
	blamed := scheduler.Says(cause.ClaimUnbound)
	switch {
	case pvc.Spec.VolumeName != "":
		u.explainNamedPV()
	case u.hasNoClass():
		u.explainNoClass()
	case u.classIsMissing():
		u.explainMissingClass()
	case u.hasNoProvisioner():
		if awaitsPod && u.mayHaveFreePV() {
			return nil
		}
		u.explainNoPV()
	case u.provisionerWasAsked():
		u.explainProvisioning()
		return v
	case awaitsPod:
		return nil
	case u.last.Cause == cause.NoMatchingVolume:
		u.explainNoPV()
	case class != nil && (class.VolumeBindingMode != nil || blamed):
		u.explainProvisioning()
		return v
	case blamed:
		explainUnknownReason(v, "PVC "+phrase.Name(pvc.Name))
		v.ToConfirm(p.Kubectl.On("describe", snapshot.RefOf(pvc)), p.Kubectl.Command("", "get", "storageclasses,persistentvolumes"))
	default:
		// Its class may be WaitForFirstConsumer.
		return nil
	}
	if len(u.events) > 0 {
		v.CiteEvent(u.events[len(u.events)-1])
	}
	return v
}

func explainUnknownReason(v *rule.Verdict, pvc string) {
	v.MarkVague(finding.Confirmed)
	v.SetSummary("%s is not bound to a volume, and the input does not show why", pvc)
	v.AddFix(finding.Safe, "read the PVC's events, which name the missing StorageClass, volume or provisioner")
}

// summarize gives "Pending, 10Gi, ReadWriteOnce, StorageClass fast".
func summarize(pvc *corev1.PersistentVolumeClaim) string {
	var parts []string
	if pvc.Status.Phase != "" {
		parts = append(parts, string(pvc.Status.Phase))
	}
	if size := pvc.Spec.Resources.Requests.Storage(); !size.IsZero() {
		parts = append(parts, size.String())
	}
	for _, mode := range pvc.Spec.AccessModes {
		parts = append(parts, string(mode))
	}
	if class := volumehelpers.GetPersistentVolumeClaimClass(pvc); class != "" {
		parts = append(parts, "StorageClass "+class)
	}
	return strings.Join(parts, ", ")
}
