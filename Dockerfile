FROM node:24-slim AS build
WORKDIR /opt/keelson
COPY . .
RUN npm ci \
 && npm prune --omit=dev --ignore-scripts \
 && rm -r console scripts src \
 && chmod +x dist/src/cli/keelson.cjs \
 && mkdir bin \
 && ln -s ../dist/src/cli/keelson.cjs bin/keelson

FROM node:24-slim
COPY --from=build /opt/keelson /opt/keelson
RUN install -d -o 1000 -g 1000 /var/lib/keelson /etc/keelson
ENV PATH=/opt/keelson/bin:$PATH

# The node. It does not start without its certificate, and every listener asks who is calling.
ENV KEELSON_LOG_DIRS=/var/lib/keelson/data
ENV KEELSON_LISTENERS=GRPC://0.0.0.0:7090,PEER://0.0.0.0:7091,HTTP://0.0.0.0:7080,SASL_SSL://0.0.0.0:9092
ENV KEELSON_SSL_KEYSTORE_LOCATION=/etc/keelson/node.pem
ENV KEELSON_SSL_TRUSTSTORE_LOCATION=/etc/keelson/ca.pem
ENV KEELSON_ADMIN_PASSWORD_FILE=/etc/keelson/admin.password

# Commands that are run in the container act as the admin.
ENV KEELSON_BOOTSTRAP=localhost:7090
ENV KEELSON_TLS_CA=/etc/keelson/ca.pem
ENV KEELSON_USER=admin
ENV KEELSON_PASSWORD_FILE=/etc/keelson/admin.password

USER 1000:1000
VOLUME /var/lib/keelson
EXPOSE 7080 7090 7091 9092
CMD ["keelson", "start"]
