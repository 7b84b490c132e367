FROM python:3.11-slim
WORKDIR /src
COPY requirements/image.txt requirements/
RUN pip install --no-cache-dir --no-deps -r requirements/image.txt
COPY . .
RUN pip install --no-cache-dir --no-deps .

RUN useradd --create-home --uid 10001 memoryadmin && install -d -o memoryadmin /data
USER memoryadmin
WORKDIR /data
RUN memoryadmin fetch_model && rm -r ~/.local/share/memoryadmin
ENV MEMORYADMIN_HOME=/data MEMORYADMIN_LOG_FORMAT=json
VOLUME /data
EXPOSE 8000 4317
ENTRYPOINT ["memoryadmin"]
CMD ["serve", "--host", "0.0.0.0"]
