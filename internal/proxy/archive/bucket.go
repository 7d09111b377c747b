// Package archive writes audit lines, RayRuns and jobs' logs to an S3-compatible bucket, as plain files.
package archive

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/proxy/directory"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

const (
	// partBytes is what an upload of unknown length holds in memory. S3 takes no smaller part.
	partBytes     = 5 << 20
	answerTimeout = 30 * time.Second
)

// Bucket is safe for concurrent use.
type Bucket struct {
	client       *minio.Client
	name, prefix string
}

// Open makes no request.
func Open(config proxyconfig.Config) (*Bucket, error) {
	endpoint, err := url.Parse(config.Archive.Endpoint)
	if err != nil {
		return nil, fmt.Errorf("history.archive.endpoint: %w", err)
	}
	transport, err := minio.DefaultTransport(true)
	if err != nil {
		return nil, err
	}
	transport.ResponseHeaderTimeout = answerTimeout
	if ca := directory.Mounted(config, proxyconfig.ArchiveCAFile).Read(); ca != "" {
		transport.TLSClientConfig.RootCAs = pki.Pool(ca)
	}
	var identity credentials.Provider = &credentials.IAM{}
	if config.Archive.SecretName != "" {
		identity = mountedKey{id: directory.Mounted(config, proxyconfig.ArchiveKeyIDFile), secret: directory.Mounted(config, proxyconfig.ArchiveKeyFile)}
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds:      credentials.New(identity),
		Secure:     endpoint.Scheme == "https",
		Transport:  transport,
		MaxRetries: 1, // Our callers try again, and say so.
	})
	return &Bucket{client: client, name: config.Archive.Bucket, prefix: strings.Trim(config.Archive.Prefix, "/")}, err
}

// Put stores a file. Its size is -1 if it is not known.
func (b *Bucket) Put(ctx context.Context, name string, content io.Reader, size int64) error {
	options := minio.PutObjectOptions{ContentType: "text/plain; charset=utf-8", PartSize: partBytes, NumThreads: 1, DisableMultipart: size >= 0}
	_, err := b.client.PutObject(ctx, b.name, path.Join(b.prefix, name), content, size, options)
	return err
}

// Get opens a file.
func (b *Bucket) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	content, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, path.Join(b.prefix, name), minio.GetObjectOptions{})
	return content, err
}

// LogName takes only what the API server has given to a record, so that none can name another's log.
func LogName(run *v1alpha1.RayRun) string {
	return path.Join("logs", run.Namespace, run.CreationTimestamp.UTC().Format(time.DateOnly), run.Name+".log")
}

// mountedKey follows a Secret that is rotated.
type mountedKey struct{ id, secret *directory.File }

func (k mountedKey) IsExpired() bool { return true }

func (k mountedKey) Retrieve() (credentials.Value, error) { return k.RetrieveWithCredContext(nil) }

func (k mountedKey) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	key := credentials.Value{
		AccessKeyID:     strings.TrimSpace(k.id.Read()),
		SecretAccessKey: strings.TrimSpace(k.secret.Read()),
		SignerType:      credentials.SignatureV4,
	}
	if key.AccessKeyID == "" || key.SecretAccessKey == "" {
		return key, fmt.Errorf("the Secret in history.archive.secretName needs the keys %s and %s", proxyconfig.ArchiveKeyIDFile, proxyconfig.ArchiveKeyFile)
	}
	return key, nil
}
