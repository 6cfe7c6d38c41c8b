package paste

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func (d *description) printedVolume(boundKey string) printedVolume {
	return printedVolume{
		status:      d.top.get("Status"),
		boundTo:     d.top.get(boundKey),
		class:       d.top.get("StorageClass"),
		capacity:    d.top.get("Capacity"),
		accessModes: d.top.get("Access Modes"),
		volumeMode:  d.top.get("VolumeMode"),
	}
}

func (d *description) pvc(s *parsedObject, pvc *corev1.PersistentVolumeClaim) {
	d.printedVolume("Volume").fillPVC(pvc)
	s.usedBy = append(d.top["Used By"].lines(), d.top["Mounted By"].lines()...)
	s.showIf(d.top.has("StorageClass"), snapshot.StorageClassName)
	s.showIf(d.top.has("Status"), snapshot.Status)
}

var termLine = pattern(`^(Term \d+: +)?([\w./-]+) (in|notin) \[(.*)\]$`)

func (d *description) pv(s *parsedObject, pv *corev1.PersistentVolume) {
	d.printedVolume("Claim").fillPV(pv)
	pv.Spec.NodeAffinity = d.volumeNodeAffinity()
	s.show(snapshot.Status)
	s.showIf(d.top.has("StorageClass"), snapshot.StorageClassName)
	// Rules ask only whether a volume is attached before it is mounted, so one source stands for each sort.
	switch phrase.FirstWord(d.top.get("Type")) {
	case "CSI":
		pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: d.top.get("Driver"), VolumeHandle: pv.Name}
	case "NFS", "HostPath", "LocalVolume", "AzureFile", "CephFS", "Glusterfs":
		pv.Spec.Local = &corev1.LocalVolumeSource{}
	case "AWSElasticBlockStore", "GCEPersistentDisk", "AzureDisk", "Cinder", "vSphereVolume", "RBD", "ISCSI", "FC":
		pv.Spec.FC = &corev1.FCVolumeSource{}
	default:
		return
	}
	s.show(snapshot.Spec)
}

func (d *description) volumeNodeAffinity() *corev1.VolumeNodeAffinity {
	var terms []corev1.NodeSelectorTerm
	for _, m := range d.top["Node Affinity"].matches(termLine) {
		if beginsTerm := m[1] != ""; beginsTerm || terms == nil {
			terms = append(terms, corev1.NodeSelectorTerm{})
		}
		requirement := corev1.NodeSelectorRequirement{Key: m[2], Operator: corev1.NodeSelectorOpIn, Values: strings.Split(m[4], ", ")}
		if m[3] == "notin" {
			requirement.Operator = corev1.NodeSelectorOpNotIn
		}
		last := &terms[len(terms)-1]
		last.MatchExpressions = append(last.MatchExpressions, requirement)
	}
	if terms == nil {
		return nil
	}
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: terms}}
}
