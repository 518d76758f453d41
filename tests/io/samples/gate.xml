<?xml version="1.0" encoding="UTF-8"?>
<alto xmlns="http://www.loc.gov/standards/alto/ns-v3#" xmlns:xlink="http://www.w3.org/1999/xlink" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:schemaLocation="http://www.loc.gov/standards/alto/ns-v3# http://www.loc.gov/alto/v3/alto-3-0.xsd">
	<Description>
		<MeasurementUnit>pixel</MeasurementUnit>
		<sourceImageInformation>
			<fileName>gate.png</fileName>
		</sourceImageInformation>
		<OCRProcessing ID="OCR_0">
			<ocrProcessingStep>
				<processingSoftware>
					<softwareName>tesseract 5.3.0</softwareName>
				</processingSoftware>
			</ocrProcessingStep>
		</OCRProcessing>
	</Description>
	<Layout>
		<Page WIDTH="200" HEIGHT="120" PHYSICAL_IMG_NR="0" ID="page_0">
			<PrintSpace HPOS="0" VPOS="0" WIDTH="200" HEIGHT="120">
				<ComposedBlock ID="cblock_0" HPOS="22" VPOS="27" WIDTH="144" HEIGHT="67">
					<TextBlock ID="block_0" HPOS="22" VPOS="27" WIDTH="144" HEIGHT="67">
						<TextLine ID="line_0" HPOS="22" VPOS="27" WIDTH="83" HEIGHT="23">
							<String ID="string_0" HPOS="22" VPOS="27" WIDTH="41" HEIGHT="23" WC="0.96" CONTENT="Go"/><SP WIDTH="13" VPOS="27" HPOS="63"/>
							<String ID="string_1" HPOS="76" VPOS="27" WIDTH="29" HEIGHT="23" WC="0.96" CONTENT="to"/>
						</TextLine>
						<TextLine ID="line_1" HPOS="22" VPOS="71" WIDTH="144" HEIGHT="23">
							<String ID="string_2" HPOS="22" VPOS="71" WIDTH="73" HEIGHT="23" WC="0.95" CONTENT="Gate"/><SP WIDTH="14" VPOS="71" HPOS="95"/>
							<String ID="string_3" HPOS="109" VPOS="71" WIDTH="57" HEIGHT="23" WC="0.95" CONTENT="007"/>
						</TextLine>
					</TextBlock>
				</ComposedBlock>
			</PrintSpace>
		</Page>
	</Layout>
</alto>
