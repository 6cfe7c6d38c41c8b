package storage

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func annotatedProvisioner(pvc *corev1.PersistentVolumeClaim) string {
	return cmp.Or(pvc.Annotations[volumehelpers.AnnStorageProvisioner], pvc.Annotations[volumehelpers.AnnBetaStorageProvisioner])
}

// bindTimedOut is true if the scheduler has given up waiting for the PVC's volume.
func (u unboundPVC) bindTimedOut() bool { return u.scheduler.HasSign(message.BindTimedOut) }

// provisionerWasAsked is true if the PVC has been handed to a provisioner.
func (u unboundPVC) provisionerWasAsked() bool {
	if _, found := u.events.Latest("ExternalProvisioning", "Provisioning", "ProvisioningFailed"); found {
		return true
	}
	if nodeChosen := u.pvc.Annotations[volumehelpers.AnnSelectedNode] != ""; nodeChosen || u.bindTimedOut() {
		return true
	}
	return annotatedProvisioner(u.pvc) != "" && !u.StorageOf(u.pvc).BindsLate()
}

// provisioner is the name of the PVC's provisioner. It is empty if that is not known.
type provisioner string

func (p provisioner) String() string {
	if p == "" {
		return "its provisioner"
	}
	return "provisioner " + string(p)
}

func (u unboundPVC) provisioner() provisioner {
	name := annotatedProvisioner(u.pvc)
	if asked, found := u.events.Latest("ExternalProvisioning"); found {
		name = cmp.Or(name, message.Claim(asked.Message).Driver)
	}
	if class := u.StorageOf(u.pvc).Class; class != nil {
		name = cmp.Or(name, class.Provisioner)
	}
	return provisioner(name)
}

func (u unboundPVC) explainProvisioning() {
	v, who := u.v, u.provisioner()
	v.Cause = cause.ProvisioningFailed
	failure, failed := u.events.Latest("ProvisioningFailed")
	if failed && message.Claim(failure.Message).Cause != cause.StorageClassMissing {
		u.explainProvisioningError(who, failure)
		return
	}
	v.Confidence = finding.Likely
	v.SetSharedCulprit(finding.Ref{Kind: "Provisioner", Name: string(who)})
	started, hasStarted := u.events.Latest("Provisioning")
	if !hasStarted {
		u.explainSilentProvisioner(who)
		return
	}
	v.CiteEvent(started)
	v.AllowTime(u.Thresholds.Wait, "%s is creating a volume for PVC %q", who, u.pvc.Name)
	v.SetSummary("%s has started to create a volume, but has neither finished nor failed", who)
	v.AddDetail("PVC %q has been waiting%s", u.pvc.Name, u.For(u.pvc.CreationTimestamp.Time))
	v.AddFix(finding.Safe, "read the log of the controller pod of %s", who)
}

func (u unboundPVC) explainProvisioningError(who provisioner, failure snapshot.Event) {
	v := u.v
	fact := message.Claim(failure.Message)
	v.CiteEvent(failure)
	v.SetSummary("%s cannot create a volume for PVC %q: %s", who, u.pvc.Name, cmp.Or(fact.Means, phrase.Quote(fact.Detail)))
	if fact.Means != "" {
		v.AddDetail("the error is: %s", phrase.Quote(fact.Detail))
		v.AddFix(fact.Risk(), "%s", fact.Remedy)
	}
	if class := volumehelpers.GetPersistentVolumeClaimClass(u.pvc); class != "" {
		v.AddDetail("the PVC's StorageClass is %s", class)
	}
	v.AddFix(finding.Safe, "read the log of the controller pod of %s", who)
}

func (u unboundPVC) explainSilentProvisioner(who provisioner) {
	v := u.v
	if asked, found := u.events.Latest("ExternalProvisioning"); found {
		v.Since = kube.Oldest(v.Since, asked.First)
		v.CiteEvent(asked)
	}
	if u.mayBeInstalled(who) {
		v.AllowTime(u.Thresholds.Unscheduled, "PVC %q is waiting for its provisioner", u.pvc.Name)
	} else if u.Within(u.Thresholds.Unscheduled, v.Since) {
		v.Confidence = finding.Possible
		v.Severity = finding.Warning
	}
	v.AddFix(finding.Safe, "install %s, or find out why its controller pod is not running", who)
	v.AddFix(finding.Restarts, "recreate PVC %q with a StorageClass whose provisioner is running. It holds no data yet", u.pvc.Name)

	if !u.SawEventsOf(u.pvc) && !u.bindTimedOut() {
		v.Cause = cause.ClaimUnbound
		v.MarkVague(finding.Likely)
		v.SetSharedCulprit(snapshot.RefOf(u.pvc))
		v.SetSummary("PVC %q has no volume from %s. Its events would say why, but are not in the input", u.pvc.Name, who)
		v.ToConfirm(u.Kubectl.On("describe", snapshot.RefOf(u.pvc)))
		return
	}
	v.SetSummary("%s does not respond, so it is not installed or not running", who)
	v.AddDetail("PVC %q has been waiting%s. A working provisioner reports an event within seconds", u.pvc.Name, u.For(u.pvc.CreationTimestamp.Time))
	if class := u.StorageOf(u.pvc).Class; class != nil && class.Provisioner != "" && class.Provisioner != string(who) {
		v.AddDetail("StorageClass %q names %s, which Kubernetes redirects to that CSI driver", class.Name, class.Provisioner)
	}
	if u.CSIDrivers.Presence("", string(who)).Absent() {
		v.AddDetail("no CSI driver of that name is registered")
	}
}

// mayBeInstalled is true if something shows that the provisioner exists, or the evidence could not show that.
func (u unboundPVC) mayBeInstalled(who provisioner) bool {
	registered := rule.GetOptional(u.Pass, &u.CSIDrivers, "", string(who)) != nil
	hasProvisioned := slices.ContainsFunc(rule.ListOptional(u.Pass, &u.PVs, ""), func(pv *corev1.PersistentVolume) bool {
		return pv.Annotations[volumehelpers.AnnDynamicallyProvisioned] == string(who)
	})
	wouldShow := u.PVs.Known("") && u.SawEventsOf(u.pvc)
	return registered || hasProvisioned || !wouldShow
}
