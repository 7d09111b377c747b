package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

// S3 is a real S3 server, SeaweedFS, with one bucket.
type S3 struct {
	*Process
	Archive v1alpha1.Archive
	client  *minio.Client
}

const (
	s3KeyID  = "archivist"
	s3Secret = "not-secret"
)

// StartS3 listens only at host. Its data is in dir.
func StartS3(ctx context.Context, dir, host string) (*S3, error) {
	port := FreePort()
	address := net.JoinHostPort(host, strconv.Itoa(port))
	args := []string{
		"server", "-s3", "-ip=" + host, "-dir=" + dir, "-master.peers=none", "-master.telemetry=false", "-master.volumeSizeLimitMB=64",
		"-volume.minFreeSpace=0", "-s3.port.iceberg=0", fmt.Sprint("-s3.port=", port),
	}
	for _, flag := range strings.Fields("master.port master.port.grpc volume.port volume.port.grpc filer.port filer.port.grpc s3.port.grpc") {
		args = append(args, fmt.Sprintf("-%s=%d", flag, FreePort()))
	}
	api, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(s3KeyID, s3Secret, ""), MaxRetries: 1})
	if err != nil {
		return nil, err
	}
	process, err := StartProcess(dir, Bin("env", "s3", "bin", "weed"), []string{"AWS_ACCESS_KEY_ID=" + s3KeyID, "AWS_SECRET_ACCESS_KEY=" + s3Secret}, args...)
	if err != nil {
		return nil, err
	}
	s := &S3{Process: process, client: api, Archive: v1alpha1.Archive{Endpoint: "http://" + address, Bucket: "history", Prefix: "ray", SecretName: fmt.Sprint("archive-", port)}}
	err = process.WaitUntil(ctx, 2*time.Minute, func() error {
		_ = api.MakeBucket(ctx, s.Archive.Bucket, minio.MakeBucketOptions{}) // It may be there from the last try.
		_, err := api.PutObject(ctx, s.Archive.Bucket, "ready", strings.NewReader("."), 1, minio.PutObjectOptions{})
		return err
	})
	if err != nil {
		process.Kill()
	}
	return s, err
}

// Secret is the one that Archive names.
func (s *S3) Secret() *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: OperatorNamespace, Name: s.Archive.SecretName},
		StringData: map[string]string{"AWS_ACCESS_KEY_ID": s3KeyID, "AWS_SECRET_ACCESS_KEY": s3Secret},
	}
}

// Read returns all files of a folder in the archive, one after the other.
func (s *S3) Read(ctx context.Context, folder string) (string, error) {
	var all strings.Builder
	for file := range s.client.ListObjectsIter(ctx, s.Archive.Bucket, minio.ListObjectsOptions{Prefix: path.Join(s.Archive.Prefix, folder) + "/", Recursive: true}) {
		if file.Err != nil {
			return "", file.Err
		}
		content, err := s.client.GetObject(ctx, s.Archive.Bucket, file.Key, minio.GetObjectOptions{})
		if err != nil {
			return "", err
		}
		_, err = io.Copy(&all, content)
		if err := errors.Join(err, content.Close()); err != nil {
			return "", err
		}
	}
	return all.String(), nil
}
