package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// RunType says how code was run.
// +kubebuilder:validation:Enum=Job;RayJob;Session;Serve;Summary
type RunType string

// The types.
const (
	RunJob     RunType = "Job"
	RunRayJob  RunType = "RayJob"
	RunSession RunType = "Session"
	RunServe   RunType = "Serve"
	// RunSummary counts the runs of one day whose own records went past the limit.
	RunSummary RunType = "Summary"
)

// Outcome is how a run has ended.
type Outcome string

// The outcomes.
const (
	OutcomeRunning   Outcome = "Running"
	OutcomeSucceeded Outcome = "Succeeded"
	OutcomeFailed    Outcome = "Failed"
	OutcomeStopped   Outcome = "Stopped"
	OutcomeRefused   Outcome = "Refused"
	OutcomeDeployed  Outcome = "Deployed"
	OutcomeClosed    Outcome = "Closed"
	OutcomeUnknown   Outcome = "Unknown"
)

// RayRunSpec is what rayguard saw itself, before the code ran.
type RayRunSpec struct {
	// Job for the job API, RayJob, Session for ray://, Serve for a deployment, or Summary.
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	Type RunType `json:"type"`

	// Who ran it. For a RayJob, that is its creator. For the relay, it is the name in a certificate, which its signer chooses.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	User string `json:"user,omitempty"`

	// The RayAccessKey that was used.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	Key string `json:"key,omitempty"`

	// When it was submitted.
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	Started metav1.Time `json:"started"`

	// The RayCluster.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	Cluster string `json:"cluster,omitempty"`

	// Its UID.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	ClusterUID types.UID `json:"clusterUID,omitempty"`

	// The RayJob or RayService that owns the cluster, as rayjobs/NAME or rayservices/NAME.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	Parent string `json:"parent,omitempty"`

	// The name of the RayJob.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	RayJob string `json:"rayJob,omitempty"`

	// The job's ID in Ray.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	SubmissionID string `json:"submissionID,omitempty"`

	// The command, or the import paths of Serve's applications, up to 2 KiB.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	Entrypoint string `json:"entrypoint,omitempty"`

	// The working directory's address. That of an upload holds the digest of its files.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	WorkingDir string `json:"workingDir,omitempty"`

	// The names of the first 50 variables in runtime_env. Their values are never stored.
	// +optional
	// +listType=atomic
	// +operator-sdk:csv:customresourcedefinitions:type=spec
	Variables []string `json:"variables,omitempty"`
}

// RayRunStatus is how the run went.
type RayRunStatus struct {
	// Running, Succeeded, Failed, Stopped, Refused, Deployed, Closed or Unknown. Succeeded, Failed and Stopped are what Ray reported.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:text"
	Outcome Outcome `json:"outcome,omitempty"`

	// When rayguard learned that it had ended.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:text"
	Ended metav1.Time `json:"ended,omitzero"`

	// rayguard's own explanation of the outcome.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:text"
	Note string `json:"note,omitempty"`

	// A RayJob's entrypoint after someone has changed it, its working directory or its variables. Only the API server's audit log says who.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:text"
	EditedTo string `json:"editedTo,omitempty"`

	// Who stopped the job through the proxy.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:text"
	StoppedBy string `json:"stoppedBy,omitempty"`

	// Who deleted it from Ray through the proxy.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:text"
	DeletedBy string `json:"deletedBy,omitempty"`

	// What Ray said. The cluster's code can forge it.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status
	Reported Reported `json:"reported,omitzero"`

	// When a proxy last confirmed that the session was open.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:text"
	LastSeen metav1.Time `json:"lastSeen,omitzero"`

	// The name of the job's log in the archive.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:text"
	Log string `json:"log,omitempty"`

	// Where a user reads that log.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=status,xDescriptors="urn:alm:descriptor:org.w3:link"
	LogURL string `json:"logURL,omitempty"`

	// In a Summary, who ran how many.
	// +optional
	// +listType=atomic
	// +operator-sdk:csv:customresourcedefinitions:type=status
	Counts []RunCount `json:"counts,omitempty"`

	// In a Summary, the records that were counted last, so that none is counted twice.
	// +optional
	// +listType=atomic
	// +operator-sdk:csv:customresourcedefinitions:type=status
	LastCounted []types.UID `json:"lastCounted,omitempty"`
}

// Reported is Ray's own account of a job.
type Reported struct {
	// When it started.
	Started metav1.Time `json:"started,omitzero"`
	// When it ended.
	Ended metav1.Time `json:"ended,omitzero"`
	// The last KiB of the message for a failure.
	Message string `json:"message,omitempty"`
}

// RunCount stands for one user's runs.
type RunCount struct {
	// The user, or (others) past the 200th of a day.
	User string `json:"user"`
	// How many runs.
	Count int64 `json:"count"`
	// When the first one started.
	First metav1.Time `json:"first"`
	// When the last one started.
	Last metav1.Time `json:"last"`
}

// RayRun is the record of one job, RayJob, ray:// session or deployment to Ray Serve. It outlives
// its cluster. Only the operator and the Shared proxy can write or delete it.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=rayruns
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.type`
// +kubebuilder:printcolumn:name="User",type=string,JSONPath=`.spec.user`
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.cluster`
// +kubebuilder:printcolumn:name="Outcome",type=string,JSONPath=`.status.outcome`
// +kubebuilder:printcolumn:name="Started",type=date,JSONPath=`.spec.started`
// +kubebuilder:printcolumn:name="Key",type=string,JSONPath=`.spec.key`,priority=1
// +kubebuilder:printcolumn:name="Entrypoint",type=string,JSONPath=`.spec.entrypoint`,priority=1
// +operator-sdk:csv:customresourcedefinitions:displayName="Ray Run",resources={{Deployment,v1,""}}
type RayRun struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RayRunSpec `json:"spec"`
	// +optional
	Status RayRunStatus `json:"status,omitzero"`
}

// RayRunList is a list of RayRun objects.
// +kubebuilder:object:root=true
type RayRunList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RayRun `json:"items"`
}
