package scheduling

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	volumeutil "k8s.io/kubernetes/pkg/apis/storage/util"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// claimInquiry is the explaining of one unbound claim.
type claimInquiry struct {
	*rule.Pass
	claim *corev1.PersistentVolumeClaim
	v     *rule.Verdict
	// timedOut is true if the scheduler has given up waiting for the claim's volume.
	timedOut bool
}

// UnusedPVC explains an unbound claim that no known pod uses, if that is what was asked about.
var UnusedPVC = rule.Rule[*corev1.PersistentVolumeClaim]{
	Name:  "lone claim",
	Reads: []snapshot.Kind{snapshot.Events, snapshot.StorageClasses, snapshot.PVs, snapshot.CSIDrivers},
	Applies: func(claim *corev1.PersistentVolumeClaim) bool {
		return !placement.Bound(claim) && claim.DeletionTimestamp == nil
	},
	Diagnose: func(p *rule.Pass, claim *corev1.PersistentVolumeClaim) *rule.Verdict {
		asked := p.Named(claim) || (!p.Live && len(p.Pods.All()) == 0)
		if !asked || len(p.PodsUsing(claim.Namespace, claim.Name)) > 0 {
			return nil
		}
		v := p.Verdict(cause.ClaimUnbound, claim.CreationTimestamp.Time)
		v.SetSharedCulprit(snapshot.RefOf(claim))
		if !(claimInquiry{Pass: p, claim: claim, v: v}).unbound(false) {
			return nil
		}
		return v
	},
}

// unbound is true, and words the verdict, if the claim is at fault whichever node is chosen.
func (c claimInquiry) unbound(blamedByScheduler bool) bool {
	classes := rule.List(c.Pass, &c.StorageClasses, "")
	events := c.Events(c.claim)
	name := volumehelpers.GetPersistentVolumeClaimClass(c.claim)
	class := c.StorageClasses.Get("", name)
	var last message.Fact
	if len(events) > 0 {
		last = message.Claim(events[len(events)-1].Message)
	}
	if last.Cause == cause.StorageClassMissing && name == "" {
		name = last.Name
	}
	c.v.Cite(c.claim, "%s", describeClaim(c.claim))

	switch absent := c.StorageClasses.Presence("", name).Absent(); {
	case c.claim.Spec.VolumeName != "":
		c.namedVolume()
	case name == "" && (c.Shows(c.claim, snapshot.StorageClassName) && !c.handedOver(events) || last.Cause == cause.StorageClassMissing):
		c.classless(classes)
	case class == nil && name != "" && (absent || last.Cause == cause.StorageClassMissing):
		c.missingClass(name, classes)
		if last.Cause != cause.StorageClassMissing && c.StorageClasses.Presence("", name) != snapshot.Missing {
			// The list of classes may have been narrowed.
			c.v.LimitConfidence(finding.Likely)
		}
	case class != nil && class.Provisioner == volumehelpers.NotSupportedProvisioner:
		if last.Sign == message.AwaitsPod || placement.BindsLate(c.Snapshot, c.claim) {
			if rule.List(c.Pass, &c.PVs, ""); !c.PVs.Known("") || c.available() {
				return false
			}
		}
		c.noVolume()
	case c.handedOver(events):
		c.provisioning(class, events)
		return true
	case last.Sign == message.AwaitsPod, placement.BindsLate(c.Snapshot, c.claim):
		return false
	case last.Cause == cause.NoMatchingVolume:
		c.noVolume()
	case class != nil && (class.VolumeBindingMode != nil || blamedByScheduler):
		c.provisioning(class, events)
		return true
	case !blamedByScheduler:
		return false
	default:
		c.v.MarkVague(finding.Confirmed)
		c.v.SetSummary("claim %q is not bound to a volume, and the evidence does not say why", c.claim.Name)
		c.v.ToConfirm(c.Kubectl.On("describe", snapshot.RefOf(c.claim)), c.Kubectl.Command("", "get", "storageclasses,persistentvolumes"))
		c.v.AddFix(finding.Safe, "read the claim's events, which name the missing class, volume or provisioner")
	}
	if len(events) > 0 {
		c.v.CiteEvent(events[len(events)-1])
	}
	return true
}

func (c claimInquiry) classless(classes []*storagev1.StorageClass) {
	static := slices.ContainsFunc(rule.List(c.Pass, &c.PVs, ""), func(pv *corev1.PersistentVolume) bool { return volumehelpers.GetPersistentVolumeClass(pv) == "" })
	if static || c.claim.Spec.StorageClassName != nil && c.Shows(c.claim, snapshot.Spec) {
		c.noVolume()
		c.v.AddDetail("it names no storage class, so only a PersistentVolume without one can serve it")
		return
	}
	c.v.Cause = cause.StorageClassMissing
	c.offerClasses(classes)
	hidesDefault := func(class *storagev1.StorageClass) bool { return !c.Shows(class, snapshot.Status) }
	switch class := placement.DefaultClass(c.Snapshot); {
	case class != nil:
		c.v.SetSummary("claim %q has no storage class: it was made before %q became the default, or opts out with an empty name", c.claim.Name, class.Name)
		c.v.AddFix(finding.Restarts, "recreate claim %q with storageClassName: %s; it holds no data yet", c.claim.Name, class.Name).WithAction(finding.SetStorageClass)
		c.v.AddFix(finding.Safe, "create a PersistentVolume with no class for claim %q by hand", c.claim.Name)
	case !c.StorageClasses.Known("") || slices.ContainsFunc(classes, hidesDefault):
		c.v.LimitConfidence(finding.Likely)
		c.v.SetSummary("claim %q names no storage class, so nothing provisions a volume for it", c.claim.Name)
		c.v.AddDetail("the evidence does not show whether there is a default StorageClass. A claim goes without one if there is none, or if it sets an empty storageClassName")
		c.v.ToConfirm(c.Kubectl.Command("", "get", "storageclasses"))
		c.v.AddFix(finding.Safe, "see whether a StorageClass is marked as the default; if not, mark or install one, and since 1.28 waiting claims then take it")
		c.v.AddFix(finding.Restarts, "recreate claim %q with the storageClassName of a class that exists; it holds no data yet", c.claim.Name)
	default:
		c.noDefaultClass(classes)
	}
}

func (c claimInquiry) noDefaultClass(classes []*storagev1.StorageClass) {
	c.v.SetSummary("claim %q names no storage class, and the cluster has no default one", c.claim.Name)
	if len(classes) > 0 {
		c.offerClass(classes)
	}
	c.v.AddFix(finding.Safe, "install a storage provisioner with a default class, or create a PersistentVolume for claim %q by hand", c.claim.Name)
}

// offerClass gives the claim a class, which changes less than a new default for the whole cluster does.
func (c claimInquiry) offerClass(classes []*storagev1.StorageClass) {
	if len(classes) == 1 {
		c.v.AddFix(finding.Safe, "set storageClassName: %s on claim %q, which since 1.28 is allowed where it has none", classes[0].Name, c.claim.Name).
			WithCommands(c.Kubectl.On("patch", snapshot.RefOf(c.claim), "--type=merge", "-p", kubectl.JSON(kubectl.Nest(classes[0].Name, "spec", "storageClassName"))))
	} else {
		c.v.AddFix(finding.Safe, "set storageClassName on claim %q to the class that suits its data, which since 1.28 is allowed where it has none", c.claim.Name)
	}
	c.v.AddFix(finding.Safe, "ask the cluster's owners to make a class the default, with the annotation %s=true; every waiting claim without a class then takes it", volumeutil.IsDefaultStorageClassAnnotation)
}

func (c claimInquiry) offerClasses(classes []*storagev1.StorageClass) {
	switch {
	case len(classes) > 0:
		c.v.AddDetail("the cluster has %s %s", phrase.Plural(len(classes), "class", "classes"), phrase.List(kube.Names(classes), 6))
	case c.StorageClasses.Known(""):
		c.v.AddDetail("the cluster has no storage classes at all")
	default:
		c.v.ToConfirm(c.Kubectl.Command("", "get", "storageclasses"))
	}
}

func (c claimInquiry) missingClass(name string, classes []*storagev1.StorageClass) {
	// Static volumes may carry a class name that no object stands behind.
	if slices.ContainsFunc(rule.ListOptional(c.Pass, &c.PVs, ""), func(pv *corev1.PersistentVolume) bool { return volumehelpers.GetPersistentVolumeClass(pv) == name }) {
		c.noVolume()
		return
	}
	c.v.Cause = cause.StorageClassMissing
	c.v.SetSharedCulprit(finding.Ref{Kind: "StorageClass", Name: name})
	c.v.SetSummary("storage class %q does not exist", name)
	c.v.AddDetail("claim %q asks for it", c.claim.Name)
	c.offerClasses(classes)
	other := "a class that exists"
	if meant, slip := nearmiss.Find(name, kube.Names(classes)); slip {
		other = "class " + phrase.Name(meant)
	} else if len(classes) == 1 {
		other = "class " + phrase.Name(classes[0].Name)
	}
	c.v.AddFix(finding.Restarts, "recreate claim %q with %s; a claim's class cannot be changed, and it holds no data yet", c.claim.Name, other).WithAction(finding.SetStorageClass)
	for _, pod := range c.PodsUsing(c.claim.Namespace, c.claim.Name) {
		if author := c.WorkloadRef(pod); author.Kind == "StatefulSet" && kube.MadeFor(c.claim.Name, pod) {
			c.v.AddDetail("%s makes its claims from volumeClaimTemplates, which cannot be changed: for another class, delete it with --cascade=orphan and create it again before the claim is deleted", author)
		}
	}
	if _, misspelt := nearmiss.Find(name, kube.Names(classes)); !misspelt {
		c.v.AddFix(finding.Safe, "create StorageClass %q", name)
	}
}

func provisionerOf(claim *corev1.PersistentVolumeClaim) string {
	if name := claim.Annotations[volumehelpers.AnnStorageProvisioner]; name != "" {
		return name
	}
	return claim.Annotations[volumehelpers.AnnBetaStorageProvisioner]
}

// handedOver is true if a provisioner has been asked for the claim's volume.
func (c claimInquiry) handedOver(events snapshot.EventList) bool {
	_, asked := events.Latest("ExternalProvisioning", "Provisioning", "ProvisioningFailed")
	late := placement.BindsLate(c.Snapshot, c.claim)
	return asked || c.timedOut || c.claim.Annotations[volumehelpers.AnnSelectedNode] != "" || (provisionerOf(c.claim) != "" && !late)
}

func (c claimInquiry) provisioning(class *storagev1.StorageClass, events snapshot.EventList) {
	v, name := c.v, provisionerOf(c.claim)
	v.Cause = cause.ProvisioningFailed
	if asked, found := events.Latest("ExternalProvisioning"); found && name == "" {
		name = message.Claim(asked.Message).Driver
	}
	if name == "" && class != nil {
		name = class.Provisioner
	}
	who := "its provisioner"
	if name != "" {
		who = "provisioner " + name
	}
	if failure, found := events.Latest("ProvisioningFailed"); found && message.Claim(failure.Message).Cause != cause.StorageClassMissing {
		fact := message.Claim(failure.Message)
		v.CiteEvent(failure)
		v.SetSummary("%s fails to make a volume for claim %q: %s", who, c.claim.Name, phrase.Quote(fact.Detail))
		if fact.Means != "" {
			v.SetSummary("%s fails to make a volume for claim %q: %s", who, c.claim.Name, fact.Means)
			v.AddDetail("it says: %s", phrase.Quote(fact.Detail))
			v.AddFix(finding.Safe, "%s", fact.Remedy)
		}
		if class := volumehelpers.GetPersistentVolumeClaimClass(c.claim); class != "" {
			v.AddDetail("the claim's class is %s", class)
		}
		v.AddFix(finding.Safe, "read the log of the controller pod of %s", who)
		return
	}
	v.Confidence = finding.Likely
	v.SetSharedCulprit(finding.Ref{Kind: "Provisioner", Name: name})
	if begun, found := events.Latest("Provisioning"); found {
		v.CiteEvent(begun)
		v.AllowTime(c.Thresholds.Wait, "%s is making a volume for claim %q", who, c.claim.Name)
		v.SetSummary("%s has begun to make a volume, and neither finishes nor fails", who)
		v.AddDetail("claim %q has waited%s", c.claim.Name, c.For(c.claim.CreationTimestamp.Time))
		v.AddFix(finding.Safe, "read the log of the controller pod of %s", who)
		return
	}
	if asked, found := events.Latest("ExternalProvisioning"); found {
		v.Since = kube.Oldest(v.Since, asked.First)
		v.CiteEvent(asked)
	}
	v.SetSummary("%s does not answer, so it is not installed or not running", who)
	v.AddDetail("claim %q has waited for it%s, and a working provisioner answers with an event within seconds", c.claim.Name, c.For(c.claim.CreationTimestamp.Time))
	if class != nil && name != class.Provisioner && class.Provisioner != "" {
		v.AddDetail("class %q names %s, which Kubernetes hands on to that CSI driver", class.Name, class.Provisioner)
	}
	c.signsOfLife(name)
	v.AddFix(finding.Safe, "install %s, or find why its controller pod does not run", who)
	v.AddFix(finding.Restarts, "recreate claim %q in a class whose provisioner runs; it holds no data yet", c.claim.Name)
}

// signsOfLife gives a provisioner time to answer if anything shows that it exists.
func (c claimInquiry) signsOfLife(name string) {
	driver := rule.GetOptional(c.Pass, &c.CSIDrivers, "", name)
	provisioned := slices.ContainsFunc(rule.ListOptional(c.Pass, &c.PVs, ""), func(pv *corev1.PersistentVolume) bool {
		return pv.Annotations[volumehelpers.AnnDynamicallyProvisioned] == name
	})
	switch {
	case driver != nil, provisioned, !c.PVs.Known(""), !c.SawEventsOf(c.claim):
		c.v.AllowTime(c.Thresholds.Unscheduled, "claim %q waits for its provisioner", c.claim.Name)
	case c.Within(time.Minute, c.v.Since):
		c.v.Confidence, c.v.Severity = finding.Possible, finding.Warning
	}
	if driver == nil && c.CSIDrivers.Presence("", name).Absent() {
		c.v.AddDetail("no CSI driver of that name is registered")
	}
	if !c.SawEventsOf(c.claim) && !c.timedOut {
		c.v.MarkVague(finding.Likely)
		c.v.Cause, c.v.Detail = cause.ClaimUnbound, nil
		c.v.SetSharedCulprit(snapshot.RefOf(c.claim))
		c.v.SetSummary("claim %q has no volume from provisioner %s, and without its events the reason is unknown", c.claim.Name, name)
		c.v.ToConfirm(c.Kubectl.On("describe", snapshot.RefOf(c.claim)))
	}
}
