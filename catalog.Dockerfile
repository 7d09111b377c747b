# The context is dist/catalog, which "make catalog" writes.
ARG OPM_IMG
FROM $OPM_IMG
COPY . /configs
LABEL operators.operatorframework.io.index.configs.v1=/configs
ENTRYPOINT ["/bin/opm"]
CMD ["serve", "/configs"]
