#!/usr/bin/env bash
# images.sh build            builds the sandbox's images from the programs in BIN
# images.sh stack RAY_ENV KUBERAY_PROGRAM    builds only those that run Ray, from other versions
# images.sh load LAYOUT...   imports images, on the node
set -euo pipefail
source "$(dirname "$0")/env.sh"
shell_root=$BIN/shell-root
path=PATH=/usr/bin:/bin

# image FOLDER NAME NEWER_THAN FLAGS...: builds, unless the image is newer than that file and this script.
image() {
  local layout=$IMAGES/$1 name=$2 input=$3
  shift 3
  [[ $layout/index.json -nt $input && $layout/index.json -nt $0 ]] && grep -qF "\"$name\"" "$layout/index.json" && return
  echo "Building the image $name"
  "$BIN/image" --layout "$layout" --name "$name" --arch "$(go env GOARCH)" "$@"
}

# Busybox, with the bash and the wget that KubeRay's commands and probes need, and the C library that conda's programs expect.
stage_shell() {
  local applet libc library
  rm -rf "$shell_root"
  mkdir -p "$shell_root"/{bin,etc,usr/bin}
  install -d -m 1777 "$shell_root/tmp" "$shell_root/home/ray"
  cp /bin/busybox /bin/bash /usr/bin/wget "$shell_root/bin/"
  for applet in $(/bin/busybox --list | grep -vx -e busybox -e wget); do ln -s busybox "$shell_root/bin/$applet"; done
  ln -s /bin/busybox "$shell_root/usr/bin/env"
  libc=$(ldd /bin/bash | grep -o '/[^ ]*/libc\.so\.6')
  for library in $({ ldd /bin/bash && ldd /usr/bin/wget; } | grep -o '/[^ ]*') "${libc%/*}"/lib{dl.so.2,m.so.6,pthread.so.0,resolv.so.2,rt.so.1,util.so.1}; do
    install -D "$library" "$shell_root$library"
  done
  printf '%s\n' root:x:0:0::/home/ray:/bin/sh ray:x:1000:100::/home/ray:/bin/bash >"$shell_root/etc/passwd"
  echo 'hosts: files dns' >"$shell_root/etc/nsswitch.conf"
  # Without this file, Ray's dashboard probes the addresses of cloud metadata services.
  echo '{}' >"$shell_root/home/ray/ray_bootstrap_config.yaml"
}

shell=(--add "$shell_root=/")

# ray FOLDER NAME CONDA_ENV FLAGS...: conda writes its prefix into its programs, so the image has them at the same path.
ray() {
  image "$1" "$2" "$3/.packages" "${shell[@]}" --add "$3=$3" --user 1000:100 --workdir /home/ray \
    --env "PATH=$3/bin:/usr/bin:/bin" --env HOME=/home/ray --env RAY_USAGE_STATS_ENABLED=0 "${@:4}"
}

# stack RAY_ENV KUBERAY_PROGRAM
stack() {
  [[ $shell_root -nt $0 ]] || stage_shell
  # It also holds each pod's namespaces open, in place of the pause image.
  image busybox sandbox.test/busybox:local "$shell_root" "${shell[@]}" --env $path --user 65534 \
    --cmd sh --cmd -c --cmd 'trap exit TERM; sleep infinity & wait'
  ray ray "$RAY_IMAGE" "$1"
  image kuberay "$KUBERAY_IMAGE" "$2" --add "$2=/manager" --user 65532
  image traefik "$TRAEFIK_IMAGE" "$BIN/env/node/.packages" "${shell[@]}" --add "$BIN/env/node/bin/traefik=/traefik" --entrypoint /traefik
  image rayguard "$IMG" "$BIN/rayguard" --add "$BIN/rayguard=/rayguard" --entrypoint /rayguard --user 65532:65532
}

build() {
  stack "$BIN/env/ray" "$BIN/kuberay-operator"
  image rayguard-released "$RELEASED_IMG" "$BIN/released/.commit" --add "$BIN/released/bin/rayguard=/rayguard" --entrypoint /rayguard --user 65532:65532
  image rayguard-scorecard "$SCORECARD_IMG" "$BIN/rayguard-scorecard" --add "$BIN/rayguard-scorecard=/rayguard-scorecard" --user 65532:65532
  image scorecard-test "$(grep -om1 '[^ ]*/scorecard-test:.*' "$ROOT/config/scorecard/config.yaml")" "$BIN/scorecard-test" \
    "${shell[@]}" --add "$BIN/scorecard-test=/bin/scorecard-test" --env $path --user 1001
}

load() {
  local layout
  for layout in "$@"; do tar -C "$layout" -c . | ctr --namespace k8s.io images import - >/dev/null; done
}

"$@"
