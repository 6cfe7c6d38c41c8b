package finding

// Action names one sort of change in a fix. Like a cause code, it is never renamed.
type Action string

// The actions.
const (
	SetResources       Action = "SetResources"
	SetReplicas        Action = "SetReplicas"
	SetStrategy        Action = "SetStrategy"
	SetSecurityContext Action = "SetSecurityContext"
	SetProbe           Action = "SetProbe"
	CorrectName        Action = "CorrectName"
	CreateObject       Action = "CreateObject"
	RemoveClass        Action = "RemoveClass"
	RaiseQuota         Action = "RaiseQuota"
	LowerPodSecurity   Action = "LowerPodSecurity"
	WakeController     Action = "WakeController"
	WidenNodeChoice    Action = "WidenNodeChoice"
	LabelNode          Action = "LabelNode"
	Tolerate           Action = "Tolerate"
	RemoveTaint        Action = "RemoveTaint"
	Uncordon           Action = "Uncordon"
	AddNode            Action = "AddNode"
	RelaxAffinity      Action = "RelaxAffinity"
	RelaxSpread        Action = "RelaxSpread"
	Colocate           Action = "Colocate"
	ChangeHostPort     Action = "ChangeHostPort"
	DropHostPort       Action = "DropHostPort"
	LiftGate           Action = "LiftGate"
	SetScheduler       Action = "SetScheduler"
	SetStorageClass    Action = "SetStorageClass"
	ReleaseVolume      Action = "ReleaseVolume"
)
