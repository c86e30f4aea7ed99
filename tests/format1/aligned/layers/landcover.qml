<qgis version="3.22.0">
  <pipe>
    <rasterrenderer type="singlebandpseudocolor" classificationMin="0.01" classificationMax="0.9" band="5" opacity="1" alphaBand="-1">
      <minMaxOrigin>
        <limits>None</limits>
      </minMaxOrigin>
      <rastershader>
        <colorrampshader colorRampType="DISCRETE" clip="0" minimumValue="0.01" maximumValue="0.9">
          <item value="0.01" color="#fafafa" alpha="255" label="Up to 1% of the cell" />
          <item value="0.1" color="#ebe4cf" alpha="255" label="1 to 10%" />
          <item value="0.25" color="#dbcea4" alpha="255" label="10 to 25%" />
          <item value="0.5" color="#ccb879" alpha="255" label="25 to 50%" />
          <item value="0.75" color="#aa9965" alpha="255" label="50 to 75%" />
          <item value="0.9" color="#887b50" alpha="255" label="75 to 90%" />
          <item value="inf" color="#665c3c" alpha="255" label="Over 90%" />
        </colorrampshader>
      </rastershader>
    </rasterrenderer>
  </pipe>
  <resourceMetadata>
    <title>landcover</title>
  </resourceMetadata>
</qgis>
