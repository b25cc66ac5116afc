# For those who keep their own conda environment; `npm start` and `npm test` don't need it. An environment holds one
# version of a package, so this has the newest of each pin in lib/setup/pins.js. See docs/reference/setup.md.
name: quorate
channels:
  - conda-forge
  - nodefaults
dependencies:
  - nodejs==24.16.0
  - etcd==3.4.16
  - kubernetes-server==1.34.3
  - kubernetes-client==1.34.3
  - redis-server==8.8.0
